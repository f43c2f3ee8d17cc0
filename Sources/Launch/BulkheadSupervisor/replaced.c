// A shared helper outlasts its hosts, so its supervisor has to notice a granted file that has been replaced.
#include <stdlib.h>

#include "supervisor.h"
#include "watching.h"

static struct bulkhead_mark *marks;

static struct bulkhead_mark mark(const struct bulkhead_rule *rule) {
    // The others are for its code, which it has loaded, or are found afresh each time.
    bool is_data = rule->access == bulkhead_access_read || rule->access == bulkhead_access_write || rule->access == bulkhead_access_link;
    return is_data ? bulkhead_mark_of(rule->path, rule->follow) : (struct bulkhead_mark){0};
}

void mark_granted_files(const struct options *options) {
    if (!marks) marks = calloc(options->plan.rule_count, sizeof *marks);
    for (size_t index = 0; marks && index < options->plan.rule_count; index++) marks[index] = mark(&options->plan.rules[index]);
}

/// A system unit sees a granted file through a bind mount, which goes on showing the old one. All that shows is that
/// something other than a write has happened to that.
static bool has_lost_its_name(struct bulkhead_mark before, struct bulkhead_mark now) {
    return before.is_known && now.is_known &&
           (now.is_removed != before.is_removed ||
            (!now.is_folder && now.changed != before.changed && now.changed != now.written));
}

bool is_granted_file_replaced(const struct options *options) {
    for (size_t index = 0; marks && index < options->plan.rule_count; index++) {
        struct bulkhead_mark now = mark(&options->plan.rules[index]);
        if (bulkhead_is_other_file(marks[index], now) || has_lost_its_name(marks[index], now)) return true;
    }
    return false;
}
