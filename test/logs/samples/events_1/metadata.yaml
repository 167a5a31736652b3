rosbag2_bagfile_information:
  version: 5
  storage_identifier: sqlite3
  starting_time: {nanoseconds_since_epoch: 1800000000250000000}
  duration: {nanoseconds: 3900000000}
  message_count: 73
  topics_with_message_count:
  - topic_metadata: {name: /a/odom, type: nav_msgs/msg/Odometry, serialization_format: cdr, offered_qos_profiles: ''}
    message_count: 40
  - topic_metadata: {name: /a/sysid/events, type: std_msgs/msg/String, serialization_format: cdr, offered_qos_profiles: ''}
    message_count: 5
  - topic_metadata: {name: /a/cmd_vel, type: geometry_msgs/msg/TwistStamped, serialization_format: cdr,
      offered_qos_profiles: ''}
    message_count: 14
  - topic_metadata: {name: /a/applied, type: geometry_msgs/msg/TwistStamped, serialization_format: cdr,
      offered_qos_profiles: ''}
    message_count: 14
  compression_format: ''
  compression_mode: ''
  relative_file_paths: [bag_0.db3]
  files:
  - path: bag_0.db3
    starting_time: {nanoseconds_since_epoch: 1800000000250000000}
    duration: {nanoseconds: 3900000000}
    message_count: 73
