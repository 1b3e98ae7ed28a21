/* Mails the firing of an alert to staff, to the job's owner, or to both. Each address gets at most
 * one mail for a job and a rule. So a mail is noted in the store (runtime/notify/store.h) before
 * its text goes out, and the note is taken back only if the server surely did not take it. */
#include "runtime/alerts/severity.h"
#include "runtime/base/calendar.h"
#include "runtime/base/patterns.h"
#include "runtime/base/scan.h"
#include "runtime/host/sink_instance.h"
#include "runtime/notify/outbox.h"
#include "runtime/notify/store.h"
#include "sinks/mail/letter.h"
#include "sinks/mail/smtp.h"

#include <inttypes.h>

/* Longer than jobs run, and shorter than a scheduler takes to use their numbers again. */
#define JOB_REMEMBERED (90 * IOP_DAY)
/* An id such as "rsync.501" is no job, and comes back for good reasons. */
#define ID_REMEMBERED IOP_DAY
#define LONGEST_DEFERRAL IOP_DAY

struct mail {
    struct iop_smtp smtp;
    const char *from, *to, *owners, *owner_rules, *reply_to;
    uint64_t daily_limit;
    unsigned severity;
    const struct iop_sink_host *host;
    char *sender;
    IOP_VECTOR(char *) staff;
    struct iop_outbox outbox;
};

struct waiting_mail {
    struct iop_notify_store *store;
    char *key, *alert, *to, *text;
    iop_time remembered, first_deferred;
    bool is_for_owner;
    bool is_noted; /* by us, although it is not sent */
};

static int check_address(const char *address, struct iop_error *err) {
    return iop_is_plain_address(address)
               ? 0
               : iop_fail(err, "expected an address such as hpc@example.org, got \"%s\"", address);
}

/* The caller frees it. NULL at the end of the list. */
static char *next_address(const char **list) {
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ", ");
    *list += length;
    return length ? iop_format("%.*s", (int)length, *list - length) : NULL;
}

static int check_addresses(const char *list, struct iop_error *err) {
    int rc = list[strspn(list, ", ")] ? 0 : check_address(list, err);
    for (char *address; rc == 0 && (address = next_address(&list)); free(address))
        rc = check_address(address, err);
    return rc;
}

/* The caller frees it. `form` has %u. */
static char *address_of(const char *form, const char *user) {
    const char *mark = strstr(form, "%u");
    return iop_format("%.*s%s%s", (int)(mark - form), form, user, mark + 2);
}

static int check_form(const char *form, struct iop_error *err) {
    char *example = strstr(form, "%u") ? address_of(form, "ada") : NULL;
    bool good = example && iop_is_plain_address(example);
    free(example);
    return good ? 0 : iop_fail(err, "expected a form such as %%u@example.org, got \"%s\"", form);
}

static const struct iop_option options[] = {
    { IOP_OPTION(iop_smtp, url, TEXT), .check = iop_smtp_check_url,
      .help =
          "The mail server, such as smtp://localhost or smtps://USER:PASSWORD@mail.example.org, "
          "or ${file:PATH} or ${env:NAME}." },
    { IOP_OPTION(mail, to, TEXT), .check = check_addresses,
      .help = "The addresses of staff, with commas between." },
    { IOP_OPTION(mail, owners, TEXT), .check = check_form,
      .help = "The address of a job's owner, with %u for the login, such as %u@example.org. "
              "Without it, owners get no mail. An owner who is known only by UID gets none." },
    { IOP_OPTION(mail, owner_rules, TEXT),
      .help = "Owners get the alerts of these rules, whatever their severity, and no others. "
              "Put commas between them. * stands for anything." },
    { IOP_OPTION(mail, daily_limit, COUNT), .fallback = "20", .min = 1,
      .help = "The most mails that one owner gets in a day, as for the jobs of an array." },
    { IOP_OPTION(mail, severity, CHOICE), .choices = iop_severities, .fallback = "warning",
      .help = "Only alerts of this severity, or worse." },
    { IOP_OPTION(mail, from, TEXT), .check = check_address,
      .help = "The sender's address. Without it, that is iopulse at this host." },
    { IOP_OPTION(mail, reply_to, TEXT), .check = check_address, .help = "Where answers go." },
    { IOP_OPTION(iop_smtp, tls, CHOICE),
      .choices = (const char *const[]){ "auto", "required", "off", NULL }, .fallback = "auto",
      .help = "Whether smtp:// must use STARTTLS. With auto it must, unless the server is "
              "localhost." },
    { IOP_OPTION(iop_smtp, ca_file, TEXT),
      .help = "The certificates to trust, in place of the system's." },
    { IOP_OPTION(iop_smtp, timeout, DURATION), .fallback = "25s", .min = IOP_SECOND / 100,
      .max = IOP_MINUTE, .help = "How long one mail may take." },
    { 0 },
};

static int note_as_sent(void *item, struct iop_error *err) {
    struct waiting_mail *mail = item;
    mail->is_noted = true; /* a write that fails may still have been made */
    return iop_notify_store_put(mail->store, mail->key, "", iop_wall_clock() + mail->remembered,
                                err)
               ? iop_fail_at(err, "cannot note a mail as sent")
               : 0;
}

/* The mails that an owner has had in the day since the first of them. */
struct daily_count {
    char *key;
    uint64_t mails;
    iop_time until;
};

static struct daily_count daily_count_of(const struct waiting_mail *mail) {
    struct daily_count count = { iop_notify_key("mails", "%s", mail->to), 0,
                                 iop_wall_clock() + IOP_DAY };
    const struct iop_notify_entry *entry = iop_notify_store_get(mail->store, count.key);
    if (entry && iop_scan_count(entry->value, &count.mails))
        count.until = entry->until;
    return count;
}

static void count_mail(const struct mail *self, const struct waiting_mail *mail,
                       const struct daily_count *count) {
    struct iop_error err;
    char *value = iop_format("%" PRIu64, count->mails + 1);
    if (iop_notify_store_put(mail->store, count->key, value, count->until, &err) != 0)
        iop_log("mail: cannot count a mail to %s: %s", mail->to, err.text);
    if (count->mails + 1 == self->daily_limit)
        iop_log("mail: %s has reached mail.daily_limit, and gets no more until %s", mail->to,
                iop_zoned_time_label(count->until).text);
    free(value);
}

static enum iop_delivery send_mail(const struct mail *self, struct waiting_mail *mail,
                                   const struct daily_count *count, struct iop_error *err) {
    enum iop_smtp_outcome outcome = iop_smtp_send(
        &self->smtp,
        &(struct iop_smtp_mail){ self->sender, mail->to, mail->text, note_as_sent, mail }, err);
    if (outcome == IOP_SMTP_UNANSWERED)
        iop_log("mail: the mail to %s about %s may be lost, and is not sent again: %s", mail->to,
                mail->alert, err->text);
    if (outcome == IOP_SMTP_SENT || outcome == IOP_SMTP_UNANSWERED) {
        if (mail->is_for_owner)
            count_mail(self, mail, count);
        return IOP_DELIVERY_DONE;
    }
    if (mail->is_noted)
        mail->is_noted = iop_notify_store_remove(mail->store, mail->key, &(struct iop_error){ "" });
    if (outcome == IOP_SMTP_FAILED)
        return IOP_DELIVERY_FAILED;
    mail->first_deferred = mail->first_deferred ? mail->first_deferred : iop_steady_clock();
    if (outcome == IOP_SMTP_DEFERRED &&
        iop_steady_clock() - mail->first_deferred < LONGEST_DEFERRAL)
        return IOP_DELIVERY_STEP_ASIDE;
    iop_log("mail: the mail to %s about %s is given up: %s", mail->to, mail->alert, err->text);
    return IOP_DELIVERY_DONE;
}

static enum iop_delivery deliver(void *instance, void *item, struct iop_error *err) {
    const struct mail *self = instance;
    struct waiting_mail *mail = item;
    if (iop_notify_store_refresh(mail->store, err) != 0)
        return IOP_DELIVERY_FAILED;
    struct daily_count count = daily_count_of(mail);
    bool is_due = (mail->is_noted || !iop_notify_store_get(mail->store, mail->key)) &&
                  (!mail->is_for_owner || count.mails < self->daily_limit);
    enum iop_delivery outcome = is_due ? send_mail(self, mail, &count, err) : IOP_DELIVERY_DONE;
    free(count.key);
    return outcome;
}

static void free_mail(void *item) {
    struct waiting_mail *mail = item;
    free(mail->key);
    free(mail->alert);
    free(mail->to);
    free(mail->text);
    free(mail);
}

static const char *or_nothing(const char *text) {
    return text ? text : "";
}

/* An alert that is about no job is mailed once itself. */
static void add_mail(struct mail *self, const struct iop_alert *alert, const char *to,
                     bool is_for_owner) {
    struct waiting_mail *mail = *IOP_PUSH(self->outbox.waiting) = iop_alloc(sizeof *mail);
    *mail = (struct waiting_mail){
        self->host->store,
        iop_notify_key("mail", "%s\n%s\n%s\n%s", to, alert->rule, or_nothing(alert->cluster),
                       alert->job ? alert->job : alert->id),
        iop_strdup(alert->id),
        iop_strdup(to),
        iop_letter_write(
            alert, &(struct iop_addressing){ self->sender, to, self->reply_to, is_for_owner }),
        .remembered = !alert->job || iop_is_digit(*alert->job) ? JOB_REMEMBERED : ID_REMEMBERED,
        .is_for_owner = is_for_owner,
    };
}

/* A user who is known only by number, from a job id, may be someone else on this host. */
static bool is_login(const char *user) {
    return user && user[strspn(user, "0123456789")] && !strpbrk(user, "@+") &&
           iop_is_plain_address(user);
}

static int write_alert(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct mail *self = instance;
    const struct iop_alert *alert = record->alert;
    (void)err;
    /* Only a replay has no store. */
    if (alert->replayed || !self->host->store || !iop_alert_is_firing(alert))
        return 0;
    bool is_severe = iop_severity_rank(alert) >= self->severity;
    for (size_t i = 0; is_severe && i < self->staff.count; i++)
        add_mail(self, alert, self->staff.item[i], false);
    if (self->owners && is_login(alert->user) &&
        (self->owner_rules ? iop_fits_any(self->owner_rules, alert->rule) : is_severe)) {
        char *address = address_of(self->owners, alert->user);
        add_mail(self, alert, address, true);
        free(address);
    }
    return 0;
}

static int open_mail(void *instance, const struct iop_sink_host *host, struct iop_sink_needs *needs,
                     struct iop_error *err) {
    struct mail *self = instance;
    const char *list = or_nothing(self->to);
    self->host = host;
    self->outbox = (struct iop_outbox){ .deliver = deliver, .free_item = free_mail };
    self->sender =
        self->from ? iop_strdup(self->from) : iop_format("iopulse@%s", iop_host_name().text);
    for (char *address; (address = next_address(&list));)
        *IOP_PUSH(self->staff) = address;
    *needs = (struct iop_sink_needs){ .types = IOP_BIT(IOP_ALERT) };
    return self->to || self->owners
               ? 0
               : iop_fail(err, "mail.url is set, but nobody gets mail; set mail.to or mail.owners");
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct mail *self = instance;
    (void)positions;
    (void)count;
    return iop_outbox_commit(&self->outbox, self, self->host, err);
}

static void release(void *instance) {
    struct mail *self = instance;
    iop_outbox_free(&self->outbox);
    IOP_EACH (address, self->staff)
        free(*address);
    free((void *)self->staff.item);
    free(self->sender);
}

const struct iop_sink iop_sink_mail = {
    .plugin = { .name = "mail",
                .summary = "Mails alerts to staff or to the job's owner, once for a job and rule.",
                .options = options,
                .size = sizeof(struct mail),
                .release = release },
    .destination = "url",
    .input = IOP_SINK_ALERTS,
    .keeps_time = true,
    .open = open_mail,
    .write = write_alert,
    .commit = commit,
};
