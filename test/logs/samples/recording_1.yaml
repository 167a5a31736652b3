format: 1
folder: /home/ros/.ros/sysid/robot/2026-12-25_10-00-00/bag
name: robot
simulated: false
sequence: 3
token: 1234567
topics:
- [/odom, nav_msgs/msg/Odometry]
- [/cmd_vel, geometry_msgs/msg/Twist]
files:
- number: 4
  counts: {1: 50, 2: 20}
  span: [1800000000000000000, 1800000001000000000]
- number: 5
  counts: {}
  span: []
