<?xml version="1.0" encoding="UTF-8"?>
<!-- For our nodes, beside a camera driver that has to stay at Fast DDS's defaults. With no shared memory on this side,
     the driver sends over UDP. The buffer is granted only up to the system's net.core.rmem_max. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ptav" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>network</transport_id>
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
</profiles>
