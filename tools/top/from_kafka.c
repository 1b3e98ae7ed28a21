/* With brokers, `top` follows the loads in the results topic, and the alerts topic. It first
 * catches up with the last few minutes, so that its first board is complete. */
#include "runtime/base/calendar.h"
#include "runtime/consume/result_topic.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/system/signals.h"
#include "tools/top/feed.h"

/* So that the last load shows even if the processors have long stopped. */
enum { FEWEST_RESULTS = 200 };

struct results_follower {
    struct iop_top_board *board;
    struct iop_topic_reader *reader;
    struct iop_result_decoder *decoder;
};

/* An open alert may be of any age, so their topic is read whole. */
static int add_topics(struct iop_topic_reader *reader, const struct iop_config *config,
                      struct iop_error *err) {
    iop_time since =
        iop_wall_clock() - 2 * iop_config_number(config, "load", "interval") - IOP_TOP_PATIENCE;
    int rc = iop_topic_reader_add_topic(reader, IOP_TOPIC_RESULTS, since, FEWEST_RESULTS, err);
    return rc ? rc : iop_topic_reader_add_topic(reader, IOP_TOPIC_ALERTS, 0, 0, err);
}

/* A failure stays on the board until something comes again. */
static int poll_once(struct results_follower *self) {
    struct iop_kafka *kafka = iop_topic_reader_kafka(self->reader);
    struct iop_fetched fetched;
    int rc = iop_topic_reader_next(self->reader, &fetched, &self->board->trouble);
    const struct iop_record *record =
        fetched.message
            ? iop_result_decoder_take(self->decoder, fetched.topic, fetched.message, NULL)
            : NULL;
    if (record && (record->type == IOP_LOAD || fetched.topic == IOP_TOPIC_ALERTS))
        iop_top_board_take(self->board, record);
    if (rc > 0) {
        kafka->all_down = false;
        *self->board->trouble.text = '\0';
    } else if (kafka->all_down) {
        iop_kafka_unreachable(kafka, &self->board->trouble);
    }
    return rc;
}

static int catch_up(struct results_follower *self, struct iop_error *err) {
    while (iop_topic_reader_is_behind(self->reader) && !iop_stop_requested())
        if (poll_once(self) < 0)
            return iop_fail(err, "%s", self->board->trouble.text);
    return 0;
}

static void follow(struct results_follower *self, struct iop_top_feed *feed) {
    while (!iop_stop_requested()) {
        iop_time due = iop_steady_clock() + feed->interval;
        feed->board.time = iop_wall_clock();
        iop_top_board_prune(&feed->board);
        feed->show(feed->context, &feed->board);
        while (iop_steady_clock() < due && !iop_stop_requested())
            poll_once(self);
    }
}

int iop_top_from_kafka(struct iop_top_feed *feed, struct iop_error *err) {
    const struct iop_config *config = feed->call->config;
    if (iop_kafka_check_config(config, err) != 0)
        return IOP_EXIT_USAGE;
    struct results_follower self = { &feed->board,
                                     iop_topic_reader_create(config, IOP_FOLLOWS, err),
                                     iop_result_decoder_create() };
    feed->board.origin = "Kafka";
    feed->board.patience = IOP_TOP_PATIENCE;
    int rc = self.reader ? add_topics(self.reader, config, err) : -1;
    rc = rc ? rc : catch_up(&self, err);
    if (rc == 0)
        follow(&self, feed);
    iop_topic_reader_destroy(self.reader);
    iop_result_decoder_destroy(self.decoder);
    return rc;
}
