format: 1
name: robot
source: log
revision: 0
created: '2026-12-25T12:35:15Z'
verdict: warn
reasons: ['yaw: By /truth, the true speed is 0.809 times the odometry''s (0.807 to 0.810). The wheels
    slip or their sizes are off: correct the odometry, or predict with reference_steady_gain.']
dt: 0.25
axes:
  x:
    verdict: pass
    gain: {value: 1.8443553160381645, low: 1.8298509175593676, high: 1.8591425837992923}
    drag: {value: 2.0521974890054704, low: 2.032200163344395, high: 2.072566916048456}
    steady_gain: {value: 0.8987221385462129, low: 0.8939953872588575, high: 0.9034488898335682}
    time_constant: {value: 0.34741883163846077, low: 0.3424163836595216, high: 0.35242127961739994}
    delay: {value: 0.1008673195586852, low: 0.09812280234121457, high: 0.10361183677615585}
    response_time: {value: 0.448286151197146, low: 0.4446609220469706, high: 0.45191138034732137}
    recursive: {gain: 1.8445712022287564, drag: 2.0541848855776346}
    fit_percent: 87.8687237363046
    checks:
    - {name: response, verdict: pass, detail: The command explains 99% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.798, a scaled condition
        number of 8.88.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±0.5% and the response time
        to ±0.0036 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 88 %, with an error of
        0.01 m/s where noise gives 0.01.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.012 m/s on held-out data and
        0.011 on the rest.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.0049 m, in
        0.22 m travelled.'}
    - {name: spikes, verdict: pass, detail: 0 of 3000 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.01 m/s, 12% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are white: their largest autocorrelation
        over 20 lags is 0.046, against a limit of 0.073.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the two halves of the log.}
    - {name: recursive, verdict: pass, detail: 'The recursive estimate ends at a steady gain of 0.898
        and a response time of 0.448 s, against 0.899 and 0.448 s for the whole log.'}
    - {name: slip, verdict: pass, detail: 'By /truth, the true speed is 0.973 times the odometry''s (0.965
        to 0.980).'}
    created: '2026-12-25T12:35:15Z'
    structure: first-order
    method: prediction-error
    condition: 8.881562462884908
    residual_std: 0.010082104326906208
    noise: {process: 0.00029362631011564276, sensor: 0.010079361493649719, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [5.811366027561791e-06, 3.646300415419914e-06, -1.375056198352283e-06]
      - [3.646300415419914e-06, 6.509054232391678e-06, -2.5249373179354356e-06]
      - [-1.3750561983522828e-06, -2.5249373179354347e-06, 1.9592265039565762e-06]
    envelope:
      command: {low: -0.2, high: 0.2}
      speed: {low: -0.17914283727248093, high: 0.17915880171150603}
    unit: m/s
    speed_ratio: {value: 0.9725792833213618, low: 0.9650919333943891, high: 0.9800666332483344}
    reference_steady_gain: {value: 0.8739629846110419, low: 0.8622635496463983, high: 0.8856624195756856}
    reference_response_time: {value: 0.44996064669545066, low: 0.43569996924251103, high: 0.4642213241483903}
    veer: {value: 0.039513823050025404, low: 0.03305791670285158, high: 0.045969729397199226}
  yaw:
    verdict: warn
    gain: {value: 1.8365940641064107, low: 1.8328690261464295, high: 1.8403363307620473}
    drag: {value: 2.0416813469680304, low: 2.0367549217961027, high: 2.0466301850031408}
    steady_gain: {value: 0.8995498082175352, low: 0.8984194714687964, high: 0.9006801449662739}
    time_constant: {value: 0.3500380419404888, low: 0.3488023113452527, high: 0.35127377253572495}
    delay: {value: 0.09985583513966335, low: 0.09920475595069168, high: 0.10050691432863502}
    response_time: {value: 0.44989387708015216, low: 0.4489365327753342, high: 0.45085122138497014}
    recursive: {gain: 1.8366533806246639, drag: 2.0419321332204414}
    fit_percent: 97.17798223365254
    checks:
    - {name: response, verdict: pass, detail: The command explains 100% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.820, a scaled condition
        number of 10.1.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±0.1% and the response time
        to ±0.00096 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 97 %, with an error of
        0.01 rad/s where noise gives 0.01.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.012 rad/s on held-out data and
        0.011 on the rest.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.0053 rad,
        in 1 rad travelled.'}
    - {name: spikes, verdict: pass, detail: 0 of 3000 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.01 rad/s, 3% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are white: their largest autocorrelation
        over 20 lags is 0.028, against a limit of 0.073.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: Steady gain and response time do not differ significantly
        between the two halves of the log.}
    - {name: recursive, verdict: pass, detail: 'The recursive estimate ends at a steady gain of 0.899
        and a response time of 0.45 s, against 0.9 and 0.45 s for the whole log.'}
    - {name: slip, verdict: warn, detail: 'By /truth, the true speed is 0.809 times the odometry''s (0.807
        to 0.810). The wheels slip or their sizes are off: correct the odometry, or predict with reference_steady_gain.'}
    created: '2026-12-25T12:35:15Z'
    structure: first-order
    method: prediction-error
    condition: 10.084753407641681
    residual_std: 0.010160235510456863
    noise: {process: 0.001072088437727122, sensor: 0.010098216871986344, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [3.3232913913320187e-07, 1.9696258657465655e-07, -6.925327708358345e-08]
      - [1.9696258657465655e-07, 3.971918483376063e-07, -1.345309473925397e-07]
      - [-6.925327708358345e-08, -1.345309473925397e-07, 1.1026060105259462e-07]
    envelope:
      command: {low: -1.0, high: 1.0}
      speed: {low: -0.8962275961645301, high: 0.8963175614882875}
    unit: rad/s
    speed_ratio: {value: 0.8086745310108719, low: 0.8070804802904198, high: 0.8102685817313241}
    reference_steady_gain: {value: 0.7274023340451478, low: 0.7247927307280166, high: 0.7300119373622789}
    reference_response_time: {value: 0.4500570617173587, low: 0.4458253868071481, high: 0.4542887366275693}
wheel_factors:
  wheel_separation_multiplier: {value: 1.202683213116163, low: 1.1931257270027225, high: 1.2122406992296038}
  left_wheel_radius_multiplier: {value: 0.9725792833213618, low: 0.9453350218693765, high: 0.9998235447733471}
  right_wheel_radius_multiplier: {value: 0.9725792833213618, low: 0.9453350218693765, high: 0.9998235447733471}
log:
  origin: {}
  dropped: {}
