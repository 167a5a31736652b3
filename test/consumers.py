"""Nav2 and diff_drive_controller as chains of clamps, driving a robot. Shares no product code."""

import math
from dataclasses import dataclass

TICK = 0.01  # s; the base controller runs at each, and Nav2 at every fifth
PERIOD = 0.05


def clip(value, low, high):
    return min(max(value, low), high)


@dataclass(frozen=True)
class Plant:
    """One axis. Its limits are a ramp in its firmware or, with `torque`, those of its motors."""

    gain: float = 0.95
    lag: float = 0.35
    delay: float = 0.1
    deadband: float = 0.0
    top: float = math.inf
    accel: float = math.inf
    brake: float = math.inf
    torque: bool = False

    def limit(self, old, new):
        most = TICK * (self.brake if (new - old) * old < 0 else self.accel)
        return clip(new, old - most, old + most)

    def run(self, commander, ticks):
        """Return the velocity at each tick. `commander` gets those so far, and gives a command."""
        pending, target, velocities = [0.0] * round(self.delay / TICK), 0.0, [0.0]
        for _ in range(ticks):
            pending.append(commander(velocities))
            command, old = pending.pop(0), velocities[-1]
            aim = clip(self.gain * command * (abs(command) >= self.deadband), -self.top, self.top)
            target = aim if self.torque else self.limit(target, aim)
            new = target + (old - target) * math.exp(-TICK / self.lag)
            velocities.append(self.limit(old, new) if self.torque else new)
        return velocities


def smoother(get, distro, turning):
    i, last = (2 if turning else 0), 0.0
    low, high = get('min_velocity', [-0.5, 0, -2.5])[i], get('max_velocity', [0.5, 0, 2.5])[i]
    accel, decel = get('max_accel', [2.5, 0, 3.2])[i], get('max_decel', [-2.5, 0, -3.2])[i]
    deadband = get('deadband_velocity', [0, 0, 0])[i]

    def step(wanted, odometry):
        nonlocal last
        recent = odometry[-10:]
        now = sum(recent) / len(recent) if get('feedback', '') == 'CLOSED_LOOP' else last
        wanted = clip(wanted, low, high)
        most = PERIOD * (accel if abs(wanted) >= abs(now) and wanted * now >= 0 else -decel)
        last = now + clip(wanted - now, -most, most)
        return last * (abs(last) >= deadband)

    return step


def mppi(get, distro, turning, steps=1):
    """The boldest command that the optimiser may send: `steps` of a rate from where it starts."""
    high = get('FollowPath.wz_max', 1.9) if turning else get('FollowPath.vx_max', 0.5)
    low = -high if turning else get('FollowPath.vx_min', -0.35)
    up = PERIOD * (get('FollowPath.az_max', 3.5) if turning else get('FollowPath.ax_max', 3.0))
    down = -up if turning else PERIOD * get('FollowPath.ax_min', -3.0)
    open_loop, last = get('FollowPath.open_loop', False) and distro != 'kilted', 0.0

    def step(wanted, odometry):
        nonlocal last
        now, left = (last if open_loop else odometry[-1]), steps
        if distro == 'lyrical' and steps == 2:
            now, left = clip(last, now + down, now + up), 1
        for _ in range(left):
            bounds = (now + down, now + up) if now > 0 else (now - up, now - down)
            now = clip(wanted, *bounds)
        last = clip(wanted if distro == 'humble' else now, low, high)
        return last

    return step


def mppi_two_steps(get, distro, turning):
    return mppi(get, distro, turning, 2)


def dwb(get, distro, turning):
    name = 'theta' if turning else 'x'
    high = get(f'FollowPath.max_vel_{name}', 0.0)
    low = -high if turning else get('FollowPath.min_vel_x', 0.0)
    up, down = get(f'FollowPath.acc_lim_{name}', 0.0), get(f'FollowPath.decel_lim_{name}', 0.0)
    span = PERIOD if 'Limited' in get('FollowPath.trajectory_generator_name', '') else 1.7

    def step(wanted, odometry):
        now = clip(odometry[-1], low, high)
        return clip(wanted, max(low, now + down * span), min(high, now + up * span))

    return step


def diff_drive(get, distro, turning):
    def own(key, default):
        return get(('angular.z.' if turning else 'linear.x.') + key, default)

    def limit(kind):
        on = distro in ('kilted', 'lyrical') or own(f'has_{kind}_limits', distro == 'jazzy')
        return own(f'max_{kind}', math.inf) if on else math.inf

    high, up, last = limit('velocity'), limit('acceleration'), 0.0
    low = own('min_velocity', -high) if high < math.inf else -high
    forwards = backwards = (-up, up)
    if up < math.inf and distro == 'humble':
        forwards = backwards = (own('min_acceleration', -up), up)
    elif up < math.inf:
        forwards = (own('max_deceleration', -up), up)
        backwards = (own('max_acceleration_reverse', -up), own('max_deceleration_reverse', up))

    def step(wanted, odometry):
        nonlocal last
        rates = forwards if last > 0 else backwards if last < 0 else (backwards[0], up)
        last = clip(last + clip(wanted - last, rates[0] * TICK, rates[1] * TICK), low, high)
        return last

    return step


def start_and_stop(plant, chain, parameters, distro, goal, turning=False, ticks=700):
    """Ask for `goal`, and then for zero. Return the speed, the time to 90 % of it, and the stop."""
    steps = [make(parameters.get, distro, turning) for make in chain]
    outputs = [0.0] * len(chain)

    def commander(odometry):
        tick = len(odometry) - 1
        command = goal * (tick < ticks)
        for i, step in enumerate(steps):
            if chain[i] is diff_drive or tick % 5 == 0:
                outputs[i] = step(command, odometry)
            command = outputs[i]
        return command

    speeds = [math.copysign(1, goal) * v for v in plant.run(commander, 2 * ticks)]
    start = next(i for i, speed in enumerate(speeds) if speed >= 0.9 * speeds[ticks])
    return speeds[ticks], start * TICK, sum(speeds[ticks:]) * TICK
