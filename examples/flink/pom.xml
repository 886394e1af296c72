<?xml version="1.0" encoding="UTF-8"?>
<!-- Only for resolving jars: each profile is one class path. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>throng</groupId>
  <artifactId>peers</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties>
    <kafka>4.2.1</kafka>
    <flink>2.2.1</flink>
  </properties>
  <dependencies>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>kafka</id>
      <dependencies>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>${kafka}</version></dependency>
        <dependency>
          <groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>${kafka}</version>
          <exclusions><exclusion><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId></exclusion></exclusions>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>flink</id>
      <dependencies>
        <dependency><groupId>org.apache.flink</groupId><artifactId>flink-clients</artifactId><version>${flink}</version></dependency>
        <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-base</artifactId><version>${flink}</version></dependency>
        <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-kafka</artifactId><version>5.0.0-2.2</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
