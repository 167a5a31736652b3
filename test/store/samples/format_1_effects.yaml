format: 1
name: robot
source: log
revision: 0
created: '2026-12-25T14:38:17Z'
verdict: pass
reasons: []
dt: 0.25
axes:
  x:
    verdict: pass
    gain: {value: 3.3104203099994676, low: 3.304295905937959, high: 3.316543849321428}
    drag: {value: 3.674383069491565, low: 3.671232548412598, high: 3.677527424903638}
    steady_gain: {value: 0.9009458859872059, low: 0.8992216750780835, high: 0.9026700968963284}
    time_constant: {value: 0.09966798562954751, low: 0.09928390309596719, high: 0.10005206816312784}
    delay: {value: 0.10030232898474643, low: 0.09957154841660958, high: 0.10103310955288329}
    response_time: {value: 0.19997031461429393, low: 0.19937073098448033, high: 0.20056989824410754}
    recursive: {gain: 3.6725242124949733, drag: 3.9996696876895914}
    fit_percent: 96.65949763097771
    checks:
    - {name: response, verdict: pass, detail: The command explains 100% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.789, a scaled condition
        number of 8.47.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±0.2% and the response time
        to ±0.0006 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 97 %, with an error of
        0.019 m/s where noise gives 0.02.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.019 m/s on held-out data and
        0.02 on the rest.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.0069 m, in
        1.5 m travelled.'}
    - {name: extrapolation, verdict: pass, detail: The held-out commands lie within those that were fitted.}
    - {name: structure, verdict: pass, detail: 'Beyond its lag and delay, the robot responds along a curve,
        overshoots and moves on this axis when it turns.'}
    - {name: spikes, verdict: pass, detail: 0 of 3000 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.02 m/s, 4% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are white: their largest autocorrelation
        over 20 lags is 0.034, against a limit of 0.073.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the two halves of the log.}
    - {name: recursive, verdict: pass, detail: 'Not compared: the recursive estimate has no effects.'}
    - {name: slip, verdict: pass, detail: 'Slip was not measured, and odometry cannot show it. To measure
        it, set reference_topic to an IMU, motion capture or lidar odometry.'}
    created: '2026-12-25T14:38:17Z'
    structure: first-order+curve+second-lag+coupling-yaw
    method: prediction-error
    condition: 8.471325636989187
    residual_std: 0.020087851701980266
    noise: {process: 3.8813520866264124e-05, sensor: 0.020105901579257113, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [7.732741727424545e-07, 5.1179149873353565e-08, 7.397534093464429e-10]
      - [5.1179149873353565e-08, 3.837088742352858e-08, -4.18849797893224e-08]
      - [7.397534093464154e-10, -4.18849797893224e-08, 1.3890782438820037e-07]
    envelope:
      command: {low: -1.0, high: 1.0}
      speed: {low: -1.4085815773961905, high: 1.4635649456334583}
    unit: m/s
    exponent: {value: 1.4009739296118495, low: 1.3953744046776884, high: 1.4065734545460107}
    natural_frequency: {value: 6.010940855047874, low: 6.00086881109807, high: 6.021012898997678}
    coupling_yaw: {value: -0.09965157355145965, low: -0.10156732832169942, high: -0.09773581878121988}
    damping_ratio: {value: 0.29954918338048575, low: 0.2984754213407823, high: 0.30062356616501035}
    full_command: 1.0
  yaw:
    verdict: pass
    gain: {value: 2.282270337712377, low: 2.2746813605740552, high: 2.28990023145168}
    drag: {value: 2.854351163512634, low: 2.8432035980831847, high: 2.8655641461846844}
    steady_gain: {value: 0.7995758780092634, low: 0.7976129334984463, high: 0.8015388225200806}
    time_constant: {value: 0.1999482989382317, low: 0.1983876828515009, high: 0.20150891502496251}
    delay: {value: 0.10013725113906943, low: 0.09920375785687287, high: 0.101070744421266}
    response_time: {value: 0.30008555007730114, low: 0.29899380909729356, high: 0.3011772910573087}
    recursive: {gain: 2.2802177616361745, drag: 2.850012794689724}
    fit_percent: 94.21009610174904
    checks:
    - {name: response, verdict: pass, detail: The command explains 100% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.858, a scaled condition
        number of 13.1.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±0.2% and the response time
        to ±0.0011 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 94 %, with an error of
        0.021 rad/s where noise gives 0.02.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.022 rad/s on held-out data and
        0.021 on the rest.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.0064 rad,
        in 0.99 rad travelled.'}
    - {name: extrapolation, verdict: pass, detail: '6% of the held-out commands lie outside what was fitted:
        they span -0.829 to 0.934, against -1 to 0.818.'}
    - {name: structure, verdict: pass, detail: The model is a lag with a delay.}
    - {name: spikes, verdict: pass, detail: 0 of 3000 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.02 rad/s, 5% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are white: their largest autocorrelation
        over 20 lags is 0.029, against a limit of 0.073.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the two halves of the log.}
    - {name: recursive, verdict: pass, detail: 'The recursive estimate ends at a steady gain of 0.8 and
        a response time of 0.3 s, against 0.8 and 0.3 s for the whole log.'}
    - {name: slip, verdict: pass, detail: 'Slip was not measured, and odometry cannot show it. To measure
        it, set reference_topic to an IMU, motion capture or lidar odometry.'}
    created: '2026-12-25T14:38:17Z'
    structure: first-order
    method: prediction-error
    condition: 13.081408181393254
    residual_std: 0.020046638414421045
    noise: {process: 0.0020377139455702276, sensor: 0.019953266281474716, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [1.0022331741808836e-06, 4.247877901386031e-07, -1.7557560539838562e-07]
      - [4.247877901386031e-07, 6.334974724960189e-07, -2.750679983525789e-07]
      - [-1.7557560539838567e-07, -2.750679983525789e-07, 2.2666012388054802e-07]
    envelope:
      command: {low: -0.999619996785313, high: 0.9337572385301691}
      speed: {low: -0.751280559400088, high: 0.7377302005083141}
    unit: rad/s
log:
  origin: {}
  dropped: {}
