<!-- Apache Kafka's broker, for tests on a machine with no Docker engine. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>banditstream</groupId>
  <artifactId>test-broker</artifactId>
  <version>1</version>
  <dependencies>
    <!-- First, so that its slf4j-api wins over Kafka's older one. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.20</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>${kafka.version}</version>
    </dependency>
  </dependencies>
</project>
