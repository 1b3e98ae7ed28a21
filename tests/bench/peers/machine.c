/* Publishes what a large machine's agents and job feed would, as fast as the broker takes it, and
 * prints the bytes that the nodes wrote. Each message has the time at which it would have come. */
#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SECOND INT64_C(1000000)
#define INTERVAL (10 * SECOND)
#define BEGINNING (1767225600 * SECOND)

enum { LIFE_IN_TICKS = 720, NAMES_PER_MESSAGE = 20000 };
/* Bytes and requests in both directions, opens, closes, readdir and inode_update, as in GPFS. */
enum { COUNTERS = 8, MASK = 0x3f | 1 << 18 | 1 << 24 };

struct job {
    long id, first_node, nodes;
    int64_t start;
};

static struct {
    long file_systems, nodes, jobs, widest, batch, shuffles, ticks;
} size;
static rd_kafka_t *kafka;
static rd_kafka_topic_t *topic;
static unsigned char message[1 << 20], *end = message;
static uint64_t written;

static uint64_t scramble(long a, long b) {
    uint64_t bits = (uint64_t)a << 32 ^ (uint64_t)b;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return bits >> 24;
}

static void put(int tag, uint64_t value, int bytes) {
    *end++ = (unsigned char)tag;
    while (bytes-- > 0)
        *end++ = (unsigned char)(value >> 8 * bytes);
}

static void put_number(int64_t value) {
    int power = (value > 0xff) + (value > 0xffff) + (value > 0xffffffff);
    value < 0x80 ? put((int)value, 0, 0) : put(0xcc + power, (uint64_t)value, 1 << power);
}

static void put_array(long count) {
    count < 16 ? put(0x90 + (int)count, 0, 0) : put(0xdc, (uint64_t)count, 2);
}

static void put_nil(void) {
    put(0xc0, 0, 0);
}

static void put_name(const char *stem, long number, const char *rest) {
    int length = snprintf((char *)end + 1, 32, "%s%ld%s", stem, number, rest);
    *end = (unsigned char)(0xa0 + length);
    end += 1 + length;
}

/* A file system of -1 is the job feed's. */
static void put_envelope(long reporter, long sequence, long fs) {
    put_array(11);
    put_number(1);
    put_nil();
    put_name("node", 100000 + reporter, fs < 0 ? "/slurm" : "/mmpmon");
    put_number((int64_t)scramble(reporter, 0));
    put_number(sequence);
    fs < 0 ? put_nil() : put_name("fs", fs, "");
    put_number(0);
}

static void put_progress_and_flags(int64_t time) {
    put_array(4);
    put_number(time);
    put_number(INTERVAL);
    put_number(0);
    put_nil();
    put_number(0);
}

/* File system N has partition N. */
static void send_to(long first, long last, int64_t arrival) {
    for (long partition = first; partition <= last;) {
        rd_kafka_resp_err_t code = rd_kafka_producev(
            kafka, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION((int32_t)partition),
            RD_KAFKA_V_VALUE(message, (size_t)(end - message)),
            RD_KAFKA_V_TIMESTAMP(arrival / 1000), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
            RD_KAFKA_V_END);
        if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            rd_kafka_poll(kafka, 10);
        } else if (code) {
            fprintf(stderr, "%s\n", rd_kafka_err2str(code));
            exit(1);
        } else {
            partition++;
        }
    }
    end = message;
}

static void tell_job(const struct job *job, bool has_ended, int64_t now) {
    for (long done = 0; done < job->nodes; done += NAMES_PER_MESSAGE) {
        long count = job->nodes - done < NAMES_PER_MESSAGE ? job->nodes - done : NAMES_PER_MESSAGE;
        put_envelope(-1, 0, -1);
        put_array(1);
        put_array(10);
        put_name("cluster", 1, "");
        put_name("", job->id, "");
        put_number(job->start);
        has_ended ? put_number(now - 3 * SECOND) : put_nil();
        put_array(count);
        for (long i = 0; i < count; i++)
            put_name("node", 100000 + job->first_node + done + i, "");
        put_name("user", job->id % 500, "");
        put_name("account", job->id % 50, "");
        put_name("program", job->id % 200, "");
        put_nil();
        put_number(0);
        put_array(0);
        put_nil();
        put_number(0);
        send_to(0, size.file_systems - 1, now);
    }
}

/* Each job but the widest lasts two hours, and is followed by another. */
static void feed(struct job *jobs, long tick, int64_t now) {
    for (struct job *job = jobs; job < jobs + size.jobs; job++) {
        bool ends = job > jobs && now - job->start > LIFE_IN_TICKS * INTERVAL;
        if (ends) {
            tell_job(job, true, now);
            job->id += size.jobs;
            job->start = now - 2 * SECOND;
        }
        if (ends || tick == 0)
            tell_job(job, false, now);
    }
    put_envelope(-1, 0, -1);
    put_array(0);
    put_array(0);
    put_progress_and_flags(now);
    send_to(0, size.file_systems - 1, now);
}

/* A job's nodes are all busy in half of its intervals, and idle in the others. */
static void put_sample(long node, const struct job *job, long tick, int64_t now) {
    static const uint64_t most[COUNTERS] = { 1 << 25, 1 << 26, 200, 400, 20, 20, 3, 5 };
    bool is_busy = scramble(job->id, tick) & 1;
    put_array(8);
    put_name("node", 100000 + node, "");
    put_nil();
    put_number(now - INTERVAL);
    put_number(now);
    put_number(INTERVAL);
    put_number(0);
    put_number(MASK);
    put_array(COUNTERS);
    for (long i = 0; i < COUNTERS; i++) {
        uint64_t value = is_busy ? 1 + scramble(node, tick * COUNTERS + i) % most[i] : 0;
        written += i == 1 ? value : 0;
        put_number((int64_t)value);
    }
}

/* The reporters come within the first second of a tick, in a new order if they are shuffled. */
static void report(const struct job *jobs, const long *job_of, long *order, long tick,
                   int64_t now) {
    long reporters = size.nodes / size.batch, count = tick ? size.batch : 0;
    for (long turn = 0; turn < reporters; turn++) {
        long choices = size.shuffles ? reporters - turn : 1;
        long pick = turn + (long)(scramble(turn, -tick) % (uint64_t)choices);
        long reporter = order[pick], first = reporter * size.batch;
        order[pick] = order[turn];
        order[turn] = reporter;
        for (long fs = 0; fs < size.file_systems; fs++) {
            put_envelope(first, 1 + tick * size.file_systems + fs, fs);
            put_array(0);
            put_array(count);
            for (long node = first; node < first + count; node++)
                put_sample(node, &jobs[job_of[node]], tick, now);
            put_progress_and_flags(now);
            send_to(fs, fs, now + turn * SECOND / reporters);
        }
    }
}

static void publish(void) {
    struct job *jobs = calloc((size_t)size.jobs, sizeof *jobs);
    long *job_of = calloc((size_t)size.nodes, sizeof(long));
    long *order = calloc((size_t)size.nodes, sizeof(long));
    for (long i = 0, node = 0; i < size.jobs; i++) {
        long nodes = i ? (size.nodes - node) / (size.jobs - i) : size.widest;
        int64_t age = (int64_t)(scramble(i, 0) % (LIFE_IN_TICKS * INTERVAL / SECOND)) * SECOND;
        jobs[i] = (struct job){ 1000000 + i, node, nodes, BEGINNING - (i ? age : 3600 * SECOND) };
        for (; nodes > 0; nodes--, node++) {
            job_of[node] = i;
            order[node] = node;
        }
    }
    for (long tick = 0; tick <= size.ticks; tick++) {
        feed(jobs, tick, BEGINNING + tick * INTERVAL);
        report(jobs, job_of, order, tick, BEGINNING + tick * INTERVAL);
    }
    free(jobs);
    free(job_of);
    free(order);
}

int main(int argc, char **argv) {
    long *sizes[] = { &size.file_systems, &size.nodes,    &size.jobs, &size.widest,
                      &size.batch,        &size.shuffles, &size.ticks };
    if (argc != 10) {
        fputs("usage: machine BROKERS TOPIC FILE_SYSTEMS NODES JOBS WIDEST BATCH SHUFFLES TICKS\n",
              stderr);
        return 2;
    }
    for (int i = 3; i < argc; i++)
        *sizes[i - 3] = strtol(argv[i], NULL, 10);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", argv[1], NULL, 0);
    rd_kafka_conf_set(conf, "enable.idempotence", "true", NULL, 0);
    kafka = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    topic = rd_kafka_topic_new(kafka, argv[2], NULL);
    publish();
    printf("%llu\n", (unsigned long long)written);
    return rd_kafka_flush(kafka, 300000) != 0;
}
