<?xml version="1.0" encoding="UTF-8"?>
<!-- For a robot and a ground station on a lossy link; `side:=robot` and `side:=station` use it. Each datagram fits
     one packet, so a lost packet costs only itself, and it is asked for again within milliseconds, not seconds.
     The second UDP transport sends each one again, since asking costs a round trip and most requests would need to.
     Before Fast DDS 3 (ROS 2 Kilted), heartbeat_period is spelled heartbeatPeriod. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
      <maxMessageSize>1400</maxMessageSize>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>again</transport_id>
      <type>UDPv4</type>
      <maxMessageSize>1400</maxMessageSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ptav" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>memory</transport_id>
        <transport_id>network</transport_id>
        <transport_id>again</transport_id>
      </userTransports>
      <builtin>
        <!-- A process that is starting often misses the answer to its first announcement, and then waits for the
             other's next one. By default those are 3 s apart after the first half second. -->
        <discovery_config>
          <initialAnnouncements>
            <count>25</count>
            <period><sec>0</sec><nanosec>200000000</nanosec></period>
          </initialAnnouncements>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <data_writer profile_name="prompt" is_default_profile="true">
    <times>
      <heartbeat_period><sec>0</sec><nanosec>30000000</nanosec></heartbeat_period>
    </times>
  </data_writer>
</profiles>
