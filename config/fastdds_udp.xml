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
    </rtps>
  </participant>
</profiles>
