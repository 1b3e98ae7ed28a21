#include "runtime/hpc/job_id_templates.h"

#include "runtime/base/scan.h"

#include <ctype.h>

enum field { JOB, USER, HOST, PROGRAM, NO_FIELD };

/* Lustre cuts an id at this length without a sign. */
enum { CUT_LENGTH = 31, MOST_STEPS = 10000 };

static const char separators[] = ", ", codes[] = "juhHegp*";

struct match {
    const char *end; /* of the template */
    bool may_be_cut;
    bool may_be_of_pbs; /* tried if no template fits otherwise, so that "%j.%h" keeps its host */
    bool may_end_early; /* before the template does: tried if no template fits otherwise */
    size_t steps;
    struct {
        const char *text;
        size_t length;
    } field[NO_FIELD + 1];
};

int iop_templates_check(const char *list, struct iop_error *err) {
    for (const char *at = strchr(list, '%'); at; at = strchr(at + 2, '%')) {
        if (!at[1] || (at[1] != '%' && !strchr(codes, at[1])))
            return iop_fail(err, "expected %%j, %%u, %%h, %%H, %%e, %%g, %%p or %%*, got \"%.2s\"",
                            at);
    }
    return 0;
}

static enum field field_of(char code) {
    return code == 'j'                  ? JOB
           : code == 'u'                ? USER
           : code == 'e'                ? PROGRAM
           : code == 'h' || code == 'H' ? HOST
                                        : NO_FIELD;
}

/* The most of the id that a code can stand for. */
static size_t reach_of(char code, const char *id) {
    if (strchr("jugp", code))
        return strspn(id, "0123456789");
    return code == 'H' ? strcspn(id, ".") : strlen(id);
}

static bool fits(struct match *match, const char *template, const char *id);

/* PBS_JOBID is "123.server" or "123[4].server", and the job is known without its server. */
static bool fits_pbs_job(struct match *match, const char *template, const char *id) {
    size_t length = strspn(id, "0123456789");
    if (length > 0 && id[length] == '[') {
        length += 1 + strspn(id + length + 1, "0123456789");
        length = id[length] == ']' ? length + 1 : 0;
    }
    if (length == 0 || id[length] != '.' || !isalpha((unsigned char)id[length + 1]))
        return false;
    size_t end = length + 1;
    while (isalnum((unsigned char)id[end]) || (id[end] && strchr(".-_", id[end])))
        end++;
    for (; end > length + 1 && match->steps++ < MOST_STEPS; end--) {
        match->field[JOB].text = id;
        match->field[JOB].length = length;
        if (fits(match, template + 2, id + end))
            return true;
    }
    return false;
}

/* The longest first, because a program's name can have dots and colons itself. */
static bool fits_code(struct match *match, const char *template, const char *id) {
    char code = template[1];
    enum field field = field_of(code);
    if (field == JOB && match->may_be_of_pbs && fits_pbs_job(match, template, id))
        return true;
    size_t least = strchr("ugp", code) ? 1 : 0; /* outside a job, %j is empty */
    for (size_t length = reach_of(code, id) + 1; length-- > least && match->steps++ < MOST_STEPS;) {
        /* A number that was cut is another number. A name that was cut is still a hint. */
        bool is_cut = match->may_be_cut && !id[length];
        match->field[field].text = is_cut && field != PROGRAM ? NULL : id;
        match->field[field].length = length;
        if (fits(match, template + 2, id + length))
            return true;
    }
    match->field[field].text = NULL;
    return false;
}

static bool fits(struct match *match, const char *template, const char *id) {
    for (; template <match->end; template ++, id++) {
        if (!*id && match->may_end_early)
            return true;
        if (*template == '%' && template[1] != '%')
            return fits_code(match, template, id);
        template += *template == '%';
        if (*template != *id)
            return false;
    }
    return !*id;
}

static const char *copy_field(const struct match *match, enum field field,
                              struct iop_origin_texts *texts) {
    size_t length = IOP_MIN(match->field[field].length, IOP_NAME_LIMIT);
    if (!match->field[field].text || length == 0)
        return NULL;
    texts->field[field][length] = '\0';
    return memcpy(texts->field[field], match->field[field].text, length);
}

static bool find_template(const char *list, const char *id, struct match *match) {
    for (const char *template = list + strspn(list, separators); *template;) {
        match->end = template + strcspn(template, separators);
        if (fits(match, template, id))
            return true;
        template = match->end + strspn(match->end, separators);
    }
    return false;
}

static bool match_id(const char *list, const char *id, struct match *match) {
    *match = (struct match){ .may_be_cut = strlen(id) == CUT_LENGTH };
    if (find_template(list, id, match))
        return true;
    match->may_be_of_pbs = true;
    if (iop_is_digit(*id) && find_template(list, id, match))
        return true;
    match->may_end_early = match->may_be_cut;
    return match->may_end_early && find_template(list, id, match);
}

bool iop_templates_fit(const char *list, const char *id) {
    struct match match;
    return match_id(list, id, &match);
}

struct iop_origin iop_templates_match(const char *list, const char *id,
                                      struct iop_origin_texts *texts) {
    struct match match;
    if (!match_id(list, id, &match))
        return (struct iop_origin){ 0 };
    return (struct iop_origin){ copy_field(&match, JOB, texts), copy_field(&match, USER, texts),
                                copy_field(&match, HOST, texts),
                                copy_field(&match, PROGRAM, texts) };
}

bool iop_match_user_id(const char *id, struct iop_origin *origin, struct iop_origin_texts *texts) {
    id += *id == *IOP_MAY_BE_OF_A_JOB;
    const char *host = *id == ':' ? strchr(id + 1, ':') : NULL;
    if (!host)
        return false;
    const struct match match = { .field = { [USER] = { id + 1, (size_t)(host - id - 1) },
                                            [HOST] = { host + 1, strlen(host + 1) } } };
    *origin = (struct iop_origin){ .user = copy_field(&match, USER, texts),
                                   .host = copy_field(&match, HOST, texts) };
    return true;
}
