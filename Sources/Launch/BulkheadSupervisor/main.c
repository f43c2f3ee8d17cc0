#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#if !__has_include(<systemd/sd-daemon.h>)
#error "The bulkhead tool needs libsystemd. Install libsystemd-dev (Debian, Ubuntu) or systemd-devel (Fedora)."
#endif
#include <systemd/sd-daemon.h>

#include "supervisor.h"
#include "surroundings.h"
#include "system_calls.h"

__attribute__((noreturn)) static void usage(void) {
    fputs("bulkhead-supervisor is run by the units that `bulkhead install` writes, as\n"
          "  bulkhead-supervisor --confinement HASH --sandbox LEVEL --name NAME [--temporary yes] [--own PATH]...\n"
          "      [--limits LIST] [--state-folder NAME] [--chosen KIND:ACCESS:NAME]... [--network yes|own]\n"
          "      [--library-path LIST] [--variable NAME]... [--set NAME=VALUE]... [--credential NAME]...\n"
          "      [--runtime-folder PATH] [--zone-link PATH] [--may-stay yes] [--broker PATH] [--forks COUNT]\n"
          "      [--read-files|--read|--resources|--settings|--run|--write|--link|--socket PATH]... EXECUTABLE\n"
          "  bulkhead-supervisor --allow-users SOCKET USER...\n",
          stderr);
    exit(2);
}

static bool read_rule(struct bulkhead_rule *rule, const char *option, const char *path) {
    static const struct {
        const char *option;
        enum bulkhead_access access;
        bool follow;
    } kinds[] = {
        {"--read-files", bulkhead_access_read_files, true}, {"--read", bulkhead_access_read, true},
        {"--resources", bulkhead_access_read, false},       {"--run", bulkhead_access_run, true},
        {"--write", bulkhead_access_write, true},           {"--link", bulkhead_access_link, false},
        {"--settings", bulkhead_access_settings, true},     {"--socket", bulkhead_access_connect, true},
    };
    for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
        if (strcmp(option, kinds[index].option) != 0) continue;
        *rule = (struct bulkhead_rule){path, kinds[index].access, kinds[index].follow, -1};
        return true;
    }
    return false;
}

/// A user's manager would put it under ~/.config before systemd 254, so only a system unit leaves it to the manager.
static const char *state_folder(const char *name) {
    static char path[PATH_MAX];
    const char *made = getenv("STATE_DIRECTORY"), *base = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (base && *base == '/') snprintf(path, sizeof path, "%s/%s", base, name);
    else snprintf(path, sizeof path, "%s/.local/state/%s", home ? home : "", name);
    return made ? made : path;
}

/// Foundation takes the zone's name from the text of the link /etc/localtime, which a bind mount can't show.
static void name_time_zone(const char *link) {
    char target[PATH_MAX] = {0};
    const char *name = readlink(link, target, sizeof target - 1) > 0 ? strstr(target, "zoneinfo/") : NULL;
    if (name) setenv("TZ", name + strlen("zoneinfo/"), false);
}

static struct options parse(int count, char **words) {
    struct bulkhead_rule *rule = calloc((size_t)count, sizeof *rule);
    const char **variable = calloc((size_t)count, sizeof(char *)), **setting = calloc((size_t)count, sizeof(char *));
    const char **credential = calloc((size_t)count, sizeof(char *)), **private_folder = calloc((size_t)count, sizeof(char *));
    const char **choice = calloc((size_t)count, sizeof(char *));
    if (!rule || !choice || !variable || !setting || !credential || !private_folder || count % 2 != 0) usage();
    struct options options = {
        .name = "helper",
        .choices = choice,
        .plan = {.executable = words[count - 1], .rules = rule, .variables = variable, .passes_unit_variables = true,
                 .settings = setting, .credentials = credential, .private_folders = private_folder, .input = STDIN_FILENO,
                 .admission = -1},
    };
    const char *level = "", *library_path = NULL;
    for (int index = 1; index + 2 < count; index += 2) {
        const char *option = words[index], *value = words[index + 1];
        if (strcmp(option, "--confinement") == 0) {
            options.confinement = value;
        } else if (strcmp(option, "--broker") == 0) {
            options.broker = value;
        } else if (strcmp(option, "--forks") == 0) {
            options.most_forks = (unsigned)atoi(value);
        } else if (strcmp(option, "--may-stay") == 0) {
            options.may_stay = strcmp(value, "yes") == 0;
        } else if (strcmp(option, "--sandbox") == 0) {
            level = value;
        } else if (strcmp(option, "--own") == 0) {
            *private_folder++ = value;
        } else if (strcmp(option, "--temporary") == 0) {
            options.plan.temporary_family = strcmp(value, "yes") == 0 ? "" : NULL;
        } else if (strcmp(option, "--zone-link") == 0) {
            name_time_zone(value);
        } else if (strcmp(option, "--set") == 0) {
            *setting++ = value;
        } else if (strcmp(option, "--name") == 0) {
            options.name = value;
        } else if (strcmp(option, "--library-path") == 0) {
            library_path = value;
        } else if (strcmp(option, "--runtime-folder") == 0) {
            options.plan.runtime_folder = value;
        } else if (strcmp(option, "--state-folder") == 0) {
            options.plan.state_folder = state_folder(value);
        } else if (strcmp(option, "--chosen") == 0) {
            *choice++ = value;
        } else if (strcmp(option, "--network") == 0) {
            options.plan.has_network = strcmp(value, "yes") == 0;
            options.wants_own_network = strcmp(value, "own") == 0;
        } else if (strcmp(option, "--variable") == 0) {
            *variable++ = value;
        } else if (strcmp(option, "--credential") == 0) {
            *credential++ = value;
        } else if (strcmp(option, "--limits") == 0) {
            if (!tighten_limits(&options.plan.limits, value)) usage();
        } else if (!read_rule(&rule[options.plan.rule_count++], option, value)) {
            usage();
        }
    }
    options.plan.is_enhanced = strcmp(level, "enhanced") == 0;
    options.plan.is_confined = options.plan.is_enhanced || strcmp(level, "standard") == 0;
    if (!options.confinement || (!options.plan.is_confined && strcmp(level, "unconfined") != 0)) usage();
    if (library_path && asprintf((char **)setting, "LD_LIBRARY_PATH=%s", library_path) < 0) abort();
    return options;
}

/// Keeps the helper from making a missing writable path in one of the unit's private folders, where it would vanish.
/// A supervisor can't mount anything, so a folder that nobody may open takes the path.
static void bar_missing_paths(const struct bulkhead_plan *plan) {
    for (const struct bulkhead_rule *rule = plan->rules; rule < plan->rules + plan->rule_count; rule++) {
        // The part after a "/./" is the helper's choice, within a folder that may well be there.
        const char *choice = strstr(rule->path, "/./");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", choice ? (int)(choice - rule->path) : PATH_MAX, rule->path);
        for (bulkhead_strings folder = plan->private_folders; *folder && rule->access == bulkhead_access_write; folder++) {
            size_t length = strlen(*folder);
            if (strncmp(path, *folder, length) != 0 || path[length] != '/' || access(path, F_OK) == 0) continue;
            bulkhead_make_parents(path);
            mkdir(path, 0);
        }
    }
}

/// The socket that the manager passed. An administrator's drop-in may have added others, which are closed.
static int activation_socket(void) {
    char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names), found = -1;
    for (int index = 0; index < count; index++) {
        // Older managers give an accepted socket this name whatever the unit says.
        bool is_ours = strcmp(names[index], "bulkhead") == 0 || strcmp(names[index], "connection") == 0;
        if (is_ours && found < 0) {
            found = SD_LISTEN_FDS_START + index;
        } else {
            close(SD_LISTEN_FDS_START + index);
        }
        free(names[index]);
    }
    free(names);
    return found;
}

/// A manager that can't give a unit a network of its own starts it all the same, in the machine's. That is the network of
/// the journal's socket, and of the one that it passes unless a host in another has connected.
static uint64_t find_own_network(int passed) {
    int sample = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint64_t network = bulkhead_network_of(sample);
    if (sample >= 0) close(sample);
    return network == bulkhead_network_of(passed) || network == bulkhead_network_of(STDERR_FILENO) ? 0 : network;
}

int main(int count, char **words) {
    if (count > 3 && strcmp(words[1], "--allow-users") == 0) return allow_users(words[2], words + 3, (size_t)count - 3);
    struct options options = parse(count, words);
    // A confined helper can't read its own quota.
    if (bulkhead_has_tight_quota("")) setenv("BULKHEAD_POLL", "0", true);
    // The memory limit is the unit's, for drop-ins to raise.
    struct rlimit memory;
    if (getrlimit(RLIMIT_DATA, &memory) == 0 && memory.rlim_cur <= INT64_MAX) options.plan.limits.memory_bytes = memory.rlim_cur;
    bar_missing_paths(&options.plan);
    int socket = activation_socket();
    if (socket < 0) usage();
    if (options.wants_own_network) options.plan.own_network = find_own_network(socket);
    fcntl(socket, F_SETFL, O_NONBLOCK);
    serve(&options, socket, sd_is_socket(socket, AF_UNIX, SOCK_STREAM, true) > 0);
    // Whatever became of the helper, its hosts have been told. A failed unit would only need resetting.
    return 0;
}
