#include "runtime/trends/settings.h"

#include "runtime/base/units.h"

#define LONGEST (3650 * IOP_DAY)
#define WIDTH(label, member)                   \
    .name = (label), .type = IOP_OPT_DURATION, \
    .offset = offsetof(struct iop_trend_settings, member), .min = IOP_SECOND, .max = LONGEST

const struct iop_option iop_trend_options[] = {
    { WIDTH("short", short_width), .fallback = "14d",
      .help = "The width of the short moving average." },
    { WIDTH("long", long_width), .fallback = "49d",
      .help = "The width of the long moving average, and of the alerts' baseline." },
    { IOP_OPTION(iop_trend_settings, ignore, TEXT),
      .help =
          "The attributes that are no possible cause, with commas between and * for any text." },
    { IOP_OPTION(iop_trend_settings, all, FLAG),
      .help = "Also give the correlations that are not significant, and the transients that are "
              "not anomalous." },
    { IOP_OPTION(iop_trend_settings, warmup, DURATION), .fallback = "14d", .max = LONGEST,
      .help = "How long a series must have been probed before it can raise an alert." },
    { WIDTH("accept_after", accept_after), .fallback = "180d",
      .help = "A slow period that lasts so long becomes the new baseline." },
    { WIDTH("history", history), .fallback = "365d",
      .help = "How far back a live processor remembers probes; at least three times `long`." },
    { 0 },
};

struct iop_trend_settings iop_trend_settings_of(const struct iop_config *config) {
    struct iop_trend_settings settings = { 0 };
    iop_config_fill(config, "trends", &settings);
    return settings;
}

int iop_trend_settings_check(const struct iop_config *config, struct iop_error *err) {
    struct iop_trend_settings settings = iop_trend_settings_of(config);
    if (settings.short_width < settings.long_width)
        return 0;
    return iop_fail(err, "trends: --short (%s) must be less than --long (%s)",
                    iop_duration_label(iop_seconds(settings.short_width)).text,
                    iop_duration_label(iop_seconds(settings.long_width)).text);
}
