import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.time.Instant;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.StateTtlConfig;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Alerts on a large payment soon after a login from abroad. Arguments: BROKER LEAST_AMOUNT. */
public class Takeovers {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Set<String> HOME = Set.of("DE", "FR", "NL");
    private static final long SOON_MILLIS = 10_000;

    public static class Event {
        public long account;
        public long at;
        public boolean isLogin;
        public boolean isSuspect;
    }

    static Event parse(String line, double leastAmount) throws JsonProcessingException {
        JsonNode record = JSON.readTree(line);
        Event event = new Event();
        event.account = record.get("account").asLong();
        event.at = Instant.parse(record.get("at").asText()).toEpochMilli();
        event.isLogin = record.has("country");
        event.isSuspect = event.isLogin
                ? !HOME.contains(record.get("country").asText())
                : record.get("amount").asDouble() >= leastAmount;
        return event;
    }

    /** The two topics keep no order between them, so whichever event comes second raises the alert. */
    static class Pairing extends KeyedProcessFunction<Long, Event, String> {
        private transient ListState<Event> earlier;

        @Override
        public void open(OpenContext context) {
            var descriptor = new ListStateDescriptor<>("earlier", Event.class);
            descriptor.enableTimeToLive(StateTtlConfig.newBuilder(Duration.ofMinutes(2)).build());
            earlier = getRuntimeContext().getListState(descriptor);
        }

        @Override
        public void processElement(Event event, Context context, Collector<String> alerts) throws Exception {
            for (Event other : earlier.get()) {
                long wait = event.isLogin ? other.at - event.at : event.at - other.at;
                if (other.isLogin != event.isLogin && wait >= 0 && wait <= SOON_MILLIS) {
                    alerts.collect("{\"account\":" + event.account + "}");
                    break;
                }
            }
            earlier.add(event);
        }
    }

    public static void main(String[] arguments) throws Exception {
        String broker = arguments[0];
        double leastAmount = Double.parseDouble(arguments[1]);
        Configuration onLoopback = new Configuration();
        for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            onLoopback.setString(key, "127.0.0.1");
        }
        var flink = StreamExecutionEnvironment.createLocalEnvironment(1, onLoopback);
        var source = KafkaSource.<String>builder()
                .setBootstrapServers(broker)
                .setTopics("logins", "payments")
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
        var sink = KafkaSink.<String>builder()
                .setBootstrapServers(broker)
                .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
                        .setTopic("alerts")
                        .setValueSerializationSchema(new SimpleStringSchema())
                        .build())
                .build();
        flink.fromSource(source, WatermarkStrategy.noWatermarks(), "events")
                .map(line -> parse(line, leastAmount))
                .filter(event -> event.isSuspect)
                .keyBy(event -> event.account)
                .process(new Pairing())
                .sinkTo(sink);
        var job = flink.executeAsync("takeovers");
        while (!job.getJobStatus().get().name().equals("RUNNING")) {
            Thread.sleep(100);
        }
        System.out.println("the job is running");
        job.getJobExecutionResult().get();
    }
}
