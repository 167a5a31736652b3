format: 1
name: sim
source: sim
revision: 3
created: '2026-12-25T11:35:51Z'
verdict: pass
reasons: []
dt: 0.25
axes:
  x:
    verdict: pass
    gain: {value: 2.186393777931481, low: 2.1505045574032464, high: 2.227813497981026}
    drag: {value: 3.381677604147231, low: 3.3411255543306915, high: 3.444024762905719}
    steady_gain: {value: 0.646541165027123, low: 0.6356454145054912, high: 0.6566652043141833}
    time_constant: {value: 0.13390181670746173, low: 0.12668966741421145, high: 0.13861807182039312}
    delay: {value: 0.0, low: 0.0, high: 0.0026799268477515903}
    response_time: {value: 0.13390181670746173, low: 0.1283475407209782, high: 0.13861807182039312}
    recursive: {gain: 2.1940409615819996, drag: 3.377632449207707}
    fit_percent: 81.1475200509234
    checks:
    - {name: response, verdict: pass, detail: The command explains 97% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.879, a scaled condition
        number of 15.6.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±1.6% and the response time
        to ±0.0051 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 81 %, with an error of
        0.053 m/s where noise gives 0.05.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.052 m/s on held-out data and
        0.049 on the rest.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.048 m, in
        0.76 m travelled.'}
    - {name: nominal, verdict: pass, detail: 'On held-out data the nominal values fit 49 %, and the fitted
        ones 81 %.'}
    - {name: spikes, verdict: pass, detail: 0 of 6150 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.05 m/s, 17% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are white: their largest autocorrelation
        over 20 lags is 0.024, against a limit of 0.051.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the two halves of the log.}
    - {name: shared, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the shared axes.}
    - {name: recursive, verdict: pass, detail: 'The recursive estimate ends at a steady gain of 0.65 and
        a response time of 0.134 s, against 0.647 and 0.134 s for the whole log.'}
    - {name: slip, verdict: pass, detail: 'Slip was not measured, and odometry cannot show it. To measure
        it, set reference_topic to an IMU, motion capture or lidar odometry.'}
    created: '2026-12-25T11:35:51Z'
    structure: first-order
    method: prediction-error
    condition: 15.552340254392938
    residual_std: 0.05028289509562496
    noise: {process: 0.05062234052620799, sensor: 4.6161599382866454e-05, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [2.693806123500267e-05, 5.516488544116159e-06, -3.969768091115529e-07]
      - [5.516488544116161e-06, 7.359113259259863e-06, -9.799964462457016e-07]
      - [-3.9697680911155373e-07, -9.799964462457024e-07, 6.120811372417049e-07]
    envelope:
      command: {low: -1.0, high: 1.0}
      speed: {low: -0.646540951472698, high: 0.6465407434607211}
    unit: m/s
  y:
    verdict: pass
    gain: {value: 2.186393777931481, low: 2.1505045574032464, high: 2.227813497981026}
    drag: {value: 3.381677604147231, low: 3.3411255543306915, high: 3.444024762905719}
    steady_gain: {value: 0.646541165027123, low: 0.6356454145054912, high: 0.6566652043141833}
    time_constant: {value: 0.13390181670746173, low: 0.12668966741421145, high: 0.13861807182039312}
    delay: {value: 0.0, low: 0.0, high: 0.0026799268477515903}
    response_time: {value: 0.13390181670746173, low: 0.1283475407209782, high: 0.13861807182039312}
    recursive: {gain: 2.1940409615819996, drag: 3.377632449207707}
    fit_percent: 81.1475200509234
    checks:
    - {name: response, verdict: pass, detail: The command explains 97% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.879, a scaled condition
        number of 15.6.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±1.6% and the response time
        to ±0.0051 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 81 %, with an error of
        0.053 m/s where noise gives 0.05.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.052 m/s on held-out data and
        0.049 on the rest.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.048 m, in
        0.76 m travelled.'}
    - {name: nominal, verdict: pass, detail: 'On held-out data the nominal values fit 49 %, and the fitted
        ones 81 %.'}
    - {name: spikes, verdict: pass, detail: 0 of 6150 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.05 m/s, 17% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are white: their largest autocorrelation
        over 20 lags is 0.024, against a limit of 0.051.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the two halves of the log.}
    - {name: shared, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the shared axes.}
    - {name: recursive, verdict: pass, detail: 'The recursive estimate ends at a steady gain of 0.65 and
        a response time of 0.134 s, against 0.647 and 0.134 s for the whole log.'}
    - {name: slip, verdict: pass, detail: 'Slip was not measured, and odometry cannot show it. To measure
        it, set reference_topic to an IMU, motion capture or lidar odometry.'}
    created: '2026-12-25T11:35:51Z'
    structure: first-order
    method: prediction-error
    condition: 15.552340254392938
    residual_std: 0.05028289509562496
    noise: {process: 0.05062234052620799, sensor: 4.6161599382866454e-05, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [2.693806123500267e-05, 5.516488544116159e-06, -3.969768091115529e-07]
      - [5.516488544116161e-06, 7.359113259259863e-06, -9.799964462457016e-07]
      - [-3.9697680911155373e-07, -9.799964462457024e-07, 6.120811372417049e-07]
    envelope:
      command: {low: -1.0, high: 1.0}
      speed: {low: -0.646540951472698, high: 0.6465407434607211}
    unit: m/s
log:
  origin: {path: bag, format: rosbag2, files: 1, messages: 6316, outcome: done, cmd_topic: /sim/cmd_vel,
    odom_topic: /sim/odom, clock: simulation, clock_offset: null, clock_drift: null, start_ns: 2020000000}
  dropped: {duplicate command: 3, outside the run: 155}
