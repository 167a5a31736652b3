format: 1
name: robot
source: log
revision: 0
created: '2026-12-30T02:04:49Z'
verdict: pass
reasons: []
dt: 0.25
axes:
  x:
    verdict: pass
    gain: {value: 3.345135118635615, low: 3.2956258039141937, high: 3.395243261528025}
    drag: {value: 3.3654224012034524, low: 3.296811151933903, high: 3.434671867990705}
    steady_gain: {value: 0.993971846576946, low: 0.9859308901551782, high: 1.0020128029987139}
    time_constant: {value: 0.13578912039956137, low: 0.12776983845228274, high: 0.14380840234684}
    delay: {value: 0.0, low: 0.0, high: 0.008888470735344343}
    response_time: {value: 0.13578912039956137, low: 0.12463383021887287, high: 0.14694441058024987}
    recursive: {gain: 3.340689933901675, drag: 3.363053806581388}
    fit_percent: 95.53708622163171
    checks:
    - {name: response, verdict: pass, detail: The command explains 100% of the velocity's variance.}
    - {name: excitation, verdict: pass, detail: 'Velocity and command correlate at 0.943, a scaled condition
        number of 34.3.'}
    - {name: precision, verdict: pass, detail: The steady gain is known to ±0.8% and the response time
        to ±0.011 s.}
    - {name: free_run, verdict: pass, detail: 'A free run on held-out data fits 96 %, with an error of
        0.0043 m/s where the sensor''s noise gives 0.0014.'}
    - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.0038 m/s on held-out data and
        0.0047 on the fitted.}
    - {name: position, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.0029 m, in
        0.26 m travelled.'}
    - {name: extrapolation, verdict: pass, detail: The held-out commands lie within those that were fitted.}
    - {name: structure, verdict: pass, detail: The model is a lag with a delay.}
    - {name: spikes, verdict: pass, detail: 0 of 1500 samples were left out as spikes.}
    - {name: residual_spread, verdict: pass, detail: 'The residuals spread by 0.0046 m/s, 5% of the velocity''s
        own spread.'}
    - {name: whiteness, verdict: pass, detail: 'The prediction errors are not white: their largest autocorrelation
        over 20 lags is 0.116, against a limit of 0.103, and what the model misses is 5% of the velocity''s
        spread.'}
    - {name: residuals_vs_velocity, verdict: pass, detail: The residuals show no significant dependence
        on the speed.}
    - {name: residuals_vs_command, verdict: pass, detail: The residuals show no significant dependence
        on the command.}
    - {name: residuals_over_time, verdict: pass, detail: 'Gain, lag and delay show no change during the
        log.'}
    - {name: recursive, verdict: pass, detail: 'The recursive estimate ends at a steady gain of 0.993
        and a response time of 0.136 s, against 0.994 and 0.136 s for the whole log.'}
    - {name: bands, verdict: pass, detail: The 95 % prediction band holds 94.2% of the held-out samples.}
    - {name: combinations, verdict: pass, detail: 'The steady gain is 1.004 ± 0.010 straight and 0.980
        ± 0.023 on arcs, which do not differ significantly.'}
    - {name: slip, verdict: pass, detail: This model is of the odometry's velocity. `odometry` has the
        true motion.}
    created: '2026-12-30T02:04:49Z'
    structure: first-order
    method: output-error
    condition: 34.30009844472207
    residual_std: 0.004571554943857615
    noise: {process: 0.0045082351876786116, sensor: 0.0015717030211236712, pose: null}
    covariance:
      parameters: [steady_gain, time_constant, delay]
      matrix:
      - [1.4055529338845033e-05, 1.113526694331108e-05, 1.1266897618939244e-06]
      - [1.113526694331108e-05, 1.3979857837160762e-05, -2.051396184818273e-06]
      - [1.1266897618939244e-06, -2.051396184818273e-06, 1.7174570412609326e-05]
    envelope:
      command: {low: -0.18846607213329258, high: 0.15471476356605615}
      speed: {low: -0.1872447814039954, high: 0.15419752774810566}
      acceleration: {low: -1.4038461538461466, high: 1.1923076923077078}
    unit: m/s
    validation:
      rungs:
      - {name: one_step, verdict: pass, detail: The error 0.25 s ahead is 0.0038 m/s on held-out data
          and 0.0047 on the fitted.}
      - {name: horizon, verdict: pass, detail: 'After 12 steps (3 s) the position is off by 0.0029 m,
          in 0.26 m travelled. Noise alone gives 0.00038 m, and assuming that the robot does as told 0.02.'}
      - {name: other_commands, verdict: null, detail: 'Not tested: the held-out data are the end of the
          same log, driven alike. Run `sysid validate` on a log of other driving.'}
      - {name: closed_loop, verdict: null, detail: 'Not tested: a run with closed_loop:=true drives this,
          on the first of its axes.'}
      - {name: bands, verdict: pass, detail: The 95 % prediction band holds 94.2% of the held-out samples.}
      horizon:
        seconds: [0.25999999999999446, 0.49999999999998934, 0.7599999999999838, 0.9999999999999787, 1.499999999999968,
          1.9999999999999574, 2.999999999999936, 3.9999999999999147, 4.999999999999893]
        velocity:
          model: [0.003840289462572301, 0.003534637721760531, 0.0035458791272948522, 0.0035927904602101757,
            0.003699033900195554, 0.0038050230327414665, 0.00402978492414919, 0.002713051368206232, 0.0029566212069840406]
          noise_floor: [0.001376562592043703, 0.0013636745696042217, 0.0013633300066826979, 0.0013633233284574325,
            0.0013633231473326357, 0.0013633231472392469, 0.0013633231472391988, 0.0013633231472391988,
            0.0013633231472391988]
          as_told: [0.021805790786820132, 0.01998738575160861, 0.020205726322392464, 0.02050232144266492,
            0.021174200991994012, 0.02191427276920348, 0.02366095291231428, 0.021684186223522767, 0.02423297678250091]
          nominal: null
        position:
          model: [0.0006777097331956362, 0.0010996671010838135, 0.0013495705017284696, 0.0015263073107254887,
            0.0018605378465721544, 0.002165380192340485, 0.0028852399135135074, 0.0037294564143237887,
            0.004468557890633582]
          noise_floor: [0.00018349117440068474, 0.000222628060195996, 0.00024592473191262644, 0.0002637659918136037,
            0.00029697083281863873, 0.0003267704358871885, 0.0003794099828436544, 0.0004255877526037035,
            0.00046722364585093296]
          as_told: [0.006252343408070663, 0.008730364235922923, 0.010464625404617314, 0.011777629819137297,
            0.014340115360031862, 0.01648812933231768, 0.019599365364305222, 0.02002299461040334, 0.02130531447075815]
          nominal: null
      closed_loop: null
      band_coverage: 0.9422222222222222
    combinations: [x, x+yaw]
log:
  origin:
    path: bag
    format: rosbag2
    files: 1
    messages: 6899
    cmd_topic: /cmd_vel
    odom_topic: /odom
    clock: stamps
    clock_offset: -0.0
    clock_drift: 0.0
    twist_lag: {x: 0.01, yaw: 0.01}
    start_ns: 1800000000005000000
  dropped: {}
odometry:
  verdict: warn
  created: '2026-12-30T02:04:49Z'
  checks:
  - {name: speed_ratio, verdict: warn, detail: The robot drives 4.6 % further than its odometry says.}
  - {name: turn_ratio, verdict: pass, detail: This drive shows no error in the odometry's turns (-0.1%).}
  - {name: veer, verdict: warn, detail: 'The robot veers left by 0.017 rad/m, unseen by the odometry.'}
  - {name: outliers, verdict: pass, detail: '0% of the measured motion fits no steady wheel size, and
      is left out.'}
  - {name: drift, verdict: pass, detail: 'In 6.2 s of held-out driving the odometry drifts by 20 mm and
      0.28°, and by 2 mm and 0.12° once corrected.'}
  base: differential
  sources: [/scan, /imu]
  leans_on_wheels: false
  speed_ratio: {value: 1.0462921665945415, low: 1.0446956787417523, high: 1.0478886544473307}
  turn_ratio: {value: 0.9985585754463993, low: 0.9978131376246971, high: 0.9993040132681014}
  veer: {value: 0.017249444277306337, low: 0.014887897056795406, high: 0.019610991497817268}
  left_radius: {value: 0.052179093536720844, low: 0.0521003218575189, high: 0.05225786521592279}
  right_radius: {value: 0.05245021037838955, low: 0.05236550761192505, high: 0.052534913144854055}
  separation: {value: 0.31434104764313303, low: 0.31385837907312136, high: 0.3148237162131447}
  from_wheel_angles: true
  gyro_heading: false
  twist_variance_x: {value: 1.2769743058091785e-05, low: 2.121686316541137e-06, high: 0.00013553337047429373}
  twist_variance_yaw: {value: 0.00011084075587281691, low: 8.9113798472056e-05, high: 0.00013256771327357784}
  distance_noise: 1.7906161417429619e-06
  spin_noise: 3.6102606906076385e-07
  turn_noise: 6.567212044344231e-07
  heading_noise: 2.5823042583178646e-06
  drift_before: 0.01991205408860219
  drift_after: 0.001872706691545203
  heading_drift_before: 0.004896842302605051
  heading_drift_after: 0.0020742167652461926
  drift_seconds: 6.2
sensors:
  scan:
    verdict: warn
    created: '2026-12-30T02:04:49Z'
    checks:
    - {name: mounting, verdict: warn, detail: 'The lidar is not where its transform says: x is 0.146 m,
        not 0.100; y is -0.044 m, not 0.000; yaw is -0.052 rad, not 0.000.'}
    - {name: time_offset, verdict: warn, detail: '/scan is stamped 0.231 s early, compared with the odometry.
        Add that to its stamps in its driver.'}
    - {name: sharpness, verdict: pass, detail: 'Held-out scans lie 100 mm apart, and 8 mm once corrected.'}
    topic: /scan
    frame: laser
    base_frame: base_link
    time_offset: {value: 0.23052610580549765, low: 0.23008716874342675, high: 0.23096504286756855}
    upside_down: false
    logged:
      pose: [0.1, 0.0, 0.2, 0.0, 0.0, 0.0]
      parent: base_link
      origin: [0.1, 0.0, 0.2, 0.0, 0.0, 0.0]
    x: {value: 0.14574075460637465, low: 0.1455238623451028, high: 0.14595764686764648}
    y: {value: -0.04420063141901129, low: -0.04451048019774518, high: -0.0438907826402774}
    yaw: {value: -0.05236620809060755, low: -0.05384590856185544, high: -0.05088650761935965}
    error_before: 0.1
    error_after: 0.008385141409267424
  imu:
    verdict: warn
    created: '2026-12-30T02:04:49Z'
    checks:
    - {name: gyro_bias, verdict: warn, detail: The gyro reads -0.0199 rad/s at rest. Subtract that in
        its driver.}
    - {name: gyro_scale, verdict: warn, detail: The gyro reads 1.014 times the true rate. Divide it by
        that in its driver.}
    - {name: time_offset, verdict: pass, detail: '/imu is stamped 0.012 s early, compared with the odometry.'}
    topic: /imu
    frame: imu
    base_frame: base_link
    time_offset: {value: 0.012079878012726418, low: 0.011148756447515435, high: 0.0130109995779374}
    upside_down: false
    axis: z
    gyro_bias: {value: -0.019903894348058705, low: -0.020044216474251406, high: -0.019763572221866005}
    gyro_scale: {value: 1.0136676892543506, low: 1.0133406623891594, high: 1.0139947161195417}
    gyro_noise: {value: 0.0076023135368911065, low: 0.00701060069510181, high: 0.008151185197272452}
