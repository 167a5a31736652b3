# A sluggish built-in robot, for `make demo-trial`: sysid calibrate --config config/sluggish.yaml
trial: true
name: sim_sluggish
sim_drive: differential
sim_steady_gain: x=0.8,yaw=0.6
sim_time_constant: x=0.35,yaw=0.45
sim_delay: 0.15
sim_process_noise: 0.002
sim_sensor_noise: 0.005
max_turn_rate: 2.5
radius: 5
sim_speed: 20
