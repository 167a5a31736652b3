# Settings for a small robot. Copy this file, and pass it as config:=my_robot.yaml.
# docs/settings.md lists every name.
format: 1
robot: floor
name: my_robot
cmd_topic: cmd_vel
odom_topic: odom
axes: [x, yaw]
max_speed: 0.15
max_turn_rate: 0.8
radius: 0.8
