#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "../system/cgroups.h"
#include "../system/files.h"
#include "../system/unsanitized.h"
#include "landlock.h"
#include "layers.h"
#include "surroundings.h"
#include "temporary_folder.h"

struct grant {
    struct grant *next;
    enum bulkhead_access access;
    /// That of its file, or 0 if there is none.
    mode_t mode;
    /// With no link in it.
    char path[];
};

static bool is_beneath(const char *path, const char *folder) {
    return strncmp(path, folder, strlen(folder)) == 0 && (path[strlen(folder)] == '/' || strcmp(folder, "/") == 0);
}

struct bulkhead_choices bulkhead_read_choices(void) {
    struct bulkhead_choices choices = {0};
    const char *const words[] = {
        "no-namespaces", "no-cgroup", "allow-seccomp-only", "allow-whole-proc", "allow-sanitizers", "allow-core-dumps",
    };
    bool *const flags[] = {
        &choices.no_namespaces,    &choices.no_cgroup,        &choices.allow_seccomp_only,
        &choices.allow_whole_proc, &choices.allow_sanitizers, &choices.allow_core_dumps,
    };
    const size_t count = sizeof words / sizeof *words;
    for (const char *rest = getenv("BULKHEAD_SANDBOX"); rest && *(rest += strspn(rest, ", "));) {
        size_t length = strcspn(rest, ", "), index = 0;
        while (index < count && (strlen(words[index]) != length || strncmp(rest, words[index], length) != 0)) index++;
        if (index < count) {
            *flags[index] = true;
        } else {
            choices.complaint = "BULKHEAD_SANDBOX may have only the words no-namespaces, no-cgroup, "
                                "allow-seccomp-only, allow-whole-proc, allow-sanitizers and allow-core-dumps, with commas between.";
        }
        rest += length;
    }
    return choices;
}

/// Java, Go and Node size their heaps and pools by these. A group with no limit may be the top one, which shows all others.
static int allow_own_limits(struct bulkhead_confinement *c) {
    struct cgroup memory = bulkhead_cgroup_of(getpid(), "memory"), processor = bulkhead_cgroup_of(getpid(), "cpu");
    if (!bulkhead_cgroup_limit(&memory, "memory.limit_in_bytes", "memory.max") && !bulkhead_cgroup_limit(&processor, "cpu.cfs_quota_us", "cpu.max")) return 0;
    const char *const controllers[] = {"memory", "cpu", "cpuacct", "cpuset"};
    for (size_t index = 0; index < (memory.is_version_2 ? 1 : sizeof controllers / sizeof *controllers); index++) {
        if (bulkhead_confinement_allow(c, bulkhead_cgroup_of(getpid(), controllers[index]).folder, bulkhead_access_read, true, -1) < 0) return -1;
    }
    return 0;
}

struct bulkhead_confinement *bulkhead_confinement_create(struct bulkhead_choices choices, struct bulkhead_abilities abilities) {
    struct bulkhead_confinement *confinement = calloc(1, sizeof *confinement);
    if (!confinement) return NULL;
    int version = bulkhead_landlock_version();
    confinement->choices = choices;
    confinement->abilities = abilities;
    confinement->landlock_error = version < 0 ? errno : 0;
    confinement->landlock_version = version < 0 ? 0 : version;
    confinement->ruleset = version < 0 ? -1 : bulkhead_landlock_create(version, abilities.network);
    if ((version < 0 || confinement->ruleset >= 0) && bulkhead_view_start(&confinement->view, version < 0) == 0 &&
        (!abilities.programs || allow_own_limits(confinement) == 0)) {
        confinement->can_ask = bulkhead_can_ask_gate();
        return confinement;
    }
    int error = errno;
    bulkhead_confinement_free(confinement);
    errno = error;
    return NULL;
}

void bulkhead_confinement_free(struct bulkhead_confinement *confinement) {
    if (!confinement) return;
    if (confinement->ruleset >= 0) close(confinement->ruleset);
    for (struct grant *grant = confinement->grants, *next; grant; grant = next) {
        next = grant->next;
        free(grant);
    }
    for (size_t index = 0; index < confinement->held_count; index++) close(confinement->held[index]);
    free(confinement->held);
    free(confinement->noted_rules);
    bulkhead_holdings_free(&confinement->holdings);
    bulkhead_view_free(&confinement->view);
    free(confinement);
}

int bulkhead_open_rule_path(const char *path, bool follow) {
    const char *mark = strstr(path, "/./");
    if (!mark) return open(path, O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW));
    char *copy = strdup(path), *rest;
    if (!copy) return -1;
    copy[mark - path + 1] = 0;
    int current = open(copy, O_PATH | O_CLOEXEC), error = errno;
    for (char *step = strtok_r(copy + (mark - path) + 3, "/", &rest); step && current >= 0;
         step = strtok_r(NULL, "/", &rest)) {
        int next = openat(current, step, O_PATH | O_CLOEXEC | O_NOFOLLOW);
        error = errno;
        close(current);
        current = next;
    }
    free(copy);
    errno = error;
    return current;
}

// A rule is for an inode. For a file that nothing has open, 9p makes a new one at each lookup, and /proc now and then.
static int hold_if_needed(struct bulkhead_confinement *c, int file) {
    struct statfs system;
    if (fstatfs(file, &system) < 0 || (system.f_type != V9FS_MAGIC && system.f_type != PROC_SUPER_MAGIC)) return 0;
    int *held = realloc(c->held, (c->held_count + 1) * sizeof *held);
    if (!held) return -1;
    c->held = held;
    if ((held[c->held_count] = fcntl(file, F_DUPFD_CLOEXEC, 3)) < 0) return -1;
    c->held_count++;
    return 0;
}

/// Whether the rules so far let the helper run anything in the folder of the latest grant, or that can't be told.
static bool may_run_from(const struct bulkhead_confinement *c, int folder) {
    for (const struct grant *other = c->grants->next; other; other = other->next) {
        if (other->access == bulkhead_access_run && is_beneath(other->path, c->grants->path)) return true;
    }
    char way[PATH_MAX] = ".";
    for (struct stat step, last = {0}; fstatat(folder, way, &step, 0) == 0 && strlen(way) < PATH_MAX - 4; last = step) {
        if (step.st_dev == last.st_dev && step.st_ino == last.st_ino) return c->program_folder_count == MOST_PROGRAM_FOLDERS;
        for (const struct identity *known = c->program_folders; known < c->program_folders + c->program_folder_count; known++) {
            if (known->device == step.st_dev && known->inode == step.st_ino) return true;
        }
        strcat(way, "/..");
    }
    return true;
}

/// `file` is -1 if there is none.
static int note_grant(struct bulkhead_confinement *c, const char *path, int file, enum bulkhead_access access, mode_t mode) {
    char real[PATH_MAX];
    if (file >= 0 && !bulkhead_name_of(file, real)) *real = 0;
    if (file < 0) bulkhead_visit_way(path, real, NULL, NULL);
    struct grant *grant = malloc(sizeof *grant + strlen(real) + 1);
    if (!grant) return -1;
    *grant = (struct grant){c->grants, access, mode};
    strcpy(grant->path, real);
    c->grants = grant;
    return 0;
}

/// A fork may read what the set-up has left in the template's temporary folder, and can't add to that.
static int note_rule(struct bulkhead_confinement *c, const char *path, enum bulkhead_access access, const struct stat *status) {
    struct noted_rule rule = {status->st_dev, status->st_ino, access == bulkhead_access_temporary ? bulkhead_access_run : access, (uint32_t)strlen(path)};
    char *all = realloc(c->noted_rules, c->noted_bytes + sizeof rule + rule.path_bytes);
    if (!all) return -1;
    c->noted_rules = all;
    memcpy(mempcpy(all + c->noted_bytes, &rule, sizeof rule), path, rule.path_bytes);
    c->noted_bytes += sizeof rule + rule.path_bytes;
    return 0;
}

static int allow_file(struct bulkhead_confinement *c, const char *path, enum bulkhead_access access, int file) {
    struct stat status;
    if (fstat(file, &status) < 0) return -1;
    if (S_ISLNK(status.st_mode)) return 0;
    bool is_temporary = access == bulkhead_access_temporary;
    bool writable = is_temporary || (access == bulkhead_access_write && strcmp(path, "/dev/null") != 0);
    c->allows_writing |= writable;
    if (access == bulkhead_access_run && S_ISDIR(status.st_mode) && c->program_folder_count < MOST_PROGRAM_FOLDERS) {
        c->program_folders[c->program_folder_count++] = (struct identity){status.st_dev, status.st_ino};
    }
    bool is_data = access == bulkhead_access_read || access == bulkhead_access_write;
    if ((is_data || (access == bulkhead_access_run && S_ISDIR(status.st_mode))) && note_grant(c, path, file, access, status.st_mode) < 0) return -1;
    bool is_fenced = writable && !is_temporary && (!S_ISDIR(status.st_mode) || (c->ruleset >= 0 && !may_run_from(c, file)));
    if (writable && bulkhead_holdings_add(&c->holdings, path, is_temporary ? path : NULL, &status, is_fenced) < 0) return -1;
    if (!c->choices.no_namespaces && bulkhead_view_add(&c->view, path, &status, writable) < 0) return -1;
    if (strcmp(path, "/proc") == 0 || strncmp(path, "/proc/", strlen("/proc/")) == 0) {
        c->grants_proc = true;
        c->view.covered = NULL;
    }
    if (c->ruleset < 0) return 0;
    if (hold_if_needed(c, file) < 0 || (c->abilities.forks && note_rule(c, path, access, &status) < 0)) return -1;
    return bulkhead_landlock_allow(c->ruleset, c->landlock_version, file, S_ISDIR(status.st_mode), access, 0);
}

static int allow_path(struct bulkhead_confinement *c, const char *path, enum bulkhead_access access, bool follow) {
    int file = bulkhead_open_rule_path(path, follow);
    if (file < 0 && errno == ENOENT && access == bulkhead_access_write) return note_grant(c, path, -1, access, 0);
    if (file < 0) return errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP ? 0 : -1;
    int result = allow_file(c, path, access, file), error = errno;
    close(file);
    errno = error;
    return result;
}

/// Whether every user may read a file, or a folder and all that is in it.
static bool is_public(int parent, const char *name, int depth) {
    enum { DEEPEST = 16 };
    struct stat status;
    if (fstatat(parent, name, &status, 0) < 0 || !(status.st_mode & S_IROTH)) return false;
    if (!S_ISDIR(status.st_mode)) return true;
    DIR *entries = depth < DEEPEST && status.st_mode & S_IXOTH ? bulkhead_open_folder(parent, name) : NULL;
    bool is_whole = entries;
    for (struct dirent *entry; is_whole && (entry = readdir(entries));) {
        if (entry->d_type == DT_LNK || strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        is_whole = is_public(dirfd(entries), entry->d_name, depth + 1);
    }
    if (entries) closedir(entries);
    return is_whole;
}

/// Even with no capabilities, root could read the secrets that it owns, and any user those of its groups.
static int allow_public_parts(struct bulkhead_confinement *c, const char *path) {
    char inner[PATH_MAX];
    struct stat status;
    if (stat(path, &status) < 0) return 0;
    // The dot has a link to a folder followed.
    snprintf(inner, sizeof inner, S_ISDIR(status.st_mode) ? "%s/." : "%s", path);
    if (is_public(AT_FDCWD, inner, 0)) return allow_path(c, path, bulkhead_access_settings, true);
    DIR *entries = (status.st_mode & (S_IROTH | S_IXOTH)) == (S_IROTH | S_IXOTH) ? opendir(path) : NULL;
    int result = 0;
    for (struct dirent *entry; entries && result == 0 && (entry = readdir(entries));) {
        if (*entry->d_name == '.' || snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name) >= PATH_MAX || lstat(inner, &status) < 0) continue;
        result = S_ISLNK(status.st_mode) ? bulkhead_view_add_link(&c->view, inner) : allow_public_parts(c, inner);
    }
    if (entries) closedir(entries);
    return result;
}

static int allow_settings(struct bulkhead_confinement *c, const char *pattern) {
    glob_t matches;
    int result = glob(pattern, GLOB_NOSORT, NULL, &matches) == GLOB_NOSPACE ? (errno = ENOMEM, -1) : 0;
    for (size_t index = 0; result == 0 && index < matches.gl_pathc; index++) result = allow_public_parts(c, matches.gl_pathv[index]);
    globfree(&matches);
    return result;
}

int bulkhead_confinement_allow(struct bulkhead_confinement *confinement, const char *path, enum bulkhead_access access,
                               bool follow, int file) {
    if (access == bulkhead_access_settings) return allow_settings(confinement, path);
    if (access == bulkhead_access_link) return bulkhead_view_add_link(&confinement->view, path);
    if (access == bulkhead_access_connect) return bulkhead_holdings_add_socket(&confinement->holdings, path);
    return file >= 0 ? allow_file(confinement, path, access, file) : allow_path(confinement, path, access, follow);
}

/// Grants the folder at `path`, which the helper finds at `place`. Landlock's rule for it reaches all that is granted
/// beneath that place, so it leaves out the rights that those grants lack and that their mounts don't withhold.
static int allow_private(struct bulkhead_confinement *c, const char *place, const char *path) {
    char real[PATH_MAX];
    bulkhead_visit_way(place, real, NULL, NULL);
    unsigned without = 0;
    for (const struct grant *grant = c->grants; grant; grant = grant->next) {
        if (!is_beneath(grant->path, real)) continue;
        // What it saved at a missing path would vanish with it.
        if (!grant->mode && bulkhead_view_bar(&c->view, grant->path) < 0) return -1;
        if (!grant->mode) continue;
        if (grant->access != bulkhead_access_run) without |= WITHOUT_RUNNING;
        // A read-only mount doesn't stop writes to a named pipe or a device.
        if (grant->access != bulkhead_access_write && !S_ISREG(grant->mode) && c->can_ask) without |= WITHOUT_WRITING;
    }
    struct stat status;
    int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0) return -1;
    bool is_done = fstat(folder, &status) == 0 && bulkhead_holdings_add(&c->holdings, place, path, &status, false) == 0 &&
                   (c->ruleset < 0 || bulkhead_landlock_allow(c->ruleset, c->landlock_version, folder, true, bulkhead_access_temporary, without) == 0);
    if (is_done) c->holdings.writable_paths->is_guarded = c->ruleset >= 0 && without & WITHOUT_WRITING;
    int error = errno;
    close(folder);
    return is_done ? 0 : (errno = error, -1);
}

int bulkhead_confinement_allow_private(struct bulkhead_confinement *c, const char *place) {
    return c->abilities.forks ? 0 : allow_private(c, place, place);
}

/// Makes a folder that takes the place of one of the machine's, if the helper turns out to have namespaces.
static int replace_folder(struct bulkhead_confinement *c, const char *place, const char *parent) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", parent, strrchr(place, '/')) >= PATH_MAX) return errno = ENAMETOOLONG, -1;
    return mkdir(path, 0700) < 0 || allow_private(c, place, path) < 0 ? -1 : bulkhead_view_replace(&c->view, place, path);
}

int bulkhead_confinement_allow_temporary(struct bulkhead_confinement *c, const char *folder) {
    char home[PATH_MAX];
    snprintf(home, sizeof home, "%s" BULKHEAD_TEMPORARY_HOME, folder);
    if (bulkhead_confinement_allow(c, home, bulkhead_access_temporary, true, -1) < 0) return -1;
    if (c->choices.no_namespaces || c->abilities.forks) return 0;
    // glibc's `tmpfile` and much else ignore TMPDIR.
    if (replace_folder(c, "/tmp", folder) < 0) return -1;
    return c->abilities.programs ? replace_folder(c, "/dev/shm", folder) : 0;
}

int bulkhead_confinement_allow_forks(struct bulkhead_confinement *c, const char *path) {
    struct stat status;
    int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0) return -1;
    bool is_done = fstat(folder, &status) == 0 && (c->choices.no_namespaces || bulkhead_view_add(&c->view, path, &status, true) == 0) &&
                   hold_if_needed(c, folder) == 0 &&
                   bulkhead_landlock_allow(c->ruleset, c->landlock_version, folder, true, bulkhead_access_temporary, 0) == 0;
    int error = errno;
    close(folder);
    return is_done ? 0 : (errno = error, -1);
}

int bulkhead_confinement_allow_proc(const struct bulkhead_confinement *c, bool is_whole) {
    bool lists = c->abilities.programs || (is_whole && c->grants_proc);
    int proc = c->ruleset < 0 || (!lists && !is_whole) ? -1 : raw_open(AT_FDCWD, "/proc", O_PATH);
    if (proc < 0) return c->ruleset >= 0 && is_whole ? -1 : 0;
    unsigned without = (lists ? 0 : WITHOUT_LISTING) | (is_whole ? 0 : WITHOUT_READING);
    int result = bulkhead_landlock_allow(c->ruleset, c->landlock_version, proc, true, bulkhead_access_read, without);
    raw_close(proc);
    return result;
}

// With no /proc at all, libdispatch would trap now and then.
bool bulkhead_confinement_settle_proc(struct bulkhead_confinement *c) {
    snprintf(c->notice, sizeof c->notice,
             "It has no namespaces, and another seccomp listener or kernel.yama.ptrace_scope keeps its launcher from opening "
             "files in /proc for it. %s",
             c->choices.allow_whole_proc
                 ? "As BULKHEAD_SANDBOX allows, it can read other processes' command lines and the machine's connections."
                 : "To let it read other processes' command lines and the machine's connections, set BULKHEAD_SANDBOX=allow-whole-proc.");
    return c->choices.allow_whole_proc;
}

int bulkhead_confinement_landlock(const struct bulkhead_confinement *confinement) {
    return confinement->landlock_version;
}

bool bulkhead_confinement_bans_writing(const struct bulkhead_confinement *confinement) {
    return confinement->ruleset < 0 && !confinement->allows_writing;
}

bool bulkhead_confinement_holds_files(const struct bulkhead_confinement *confinement) {
    return confinement->held_count > 0;
}

const char *bulkhead_confinement_notice(const struct bulkhead_confinement *confinement) { return confinement->notice; }

// A read-only mount doesn't reach a file that was opened elsewhere, nor stop writes to a pipe or a device.
void bulkhead_confinement_note_gaps(struct bulkhead_confinement *c) {
    if (c->ruleset >= 0 || !c->allows_writing) return;
    snprintf(c->notice, sizeof c->notice,
             "With namespaces but no Landlock (landlock_create_ruleset: %s), it can write to the files that it is handed "
             "for reading, and to pipes and devices among those that it may read.",
             strerror(c->landlock_error));
}

void bulkhead_confinement_note_lack(struct bulkhead_confinement *c, const char *call, int error) {
    char namespaces[128] = "they are turned off";
    if (call) snprintf(namespaces, sizeof namespaces, "%s: %s", call, strerror(error));
    int length = snprintf(c->notice, sizeof c->notice,
                          "Neither Landlock (landlock_create_ruleset: %s) nor user namespaces (%s) can be had. ",
                          strerror(c->landlock_error), namespaces);
    char *rest = c->notice + length;
    size_t room = sizeof c->notice - (size_t)length;
    if (c->choices.allow_seccomp_only) {
        snprintf(rest, room,
                 "As BULKHEAD_SANDBOX allows, it has seccomp alone, and can %s all that its user can, including the "
                 "host's memory.",
                 c->allows_writing ? "read and write" : "read");
    } else {
        snprintf(rest, room,
                 "%s To go on with seccomp alone, which leaves the user's files open to the helper, set "
                 "BULKHEAD_SANDBOX=allow-seccomp-only.",
                 bulkhead_landlock_advice(c->landlock_error));
    }
}
