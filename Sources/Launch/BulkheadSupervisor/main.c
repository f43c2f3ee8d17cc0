#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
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
          "      [--limits LIST] [--state-folder NAME] [--chosen-folder read|write] [--network yes|own]\n"
          "      [--library-path LIST] [--variable NAME]... [--set NAME=VALUE]... [--credential NAME]...\n"
          "      [--runtime-folder PATH] [--zone-link PATH] [--may-stay yes] [--broker PATH]\n"
          "      [--read-files|--read|--resources|--settings|--run|--write|--link|--socket PATH]... EXECUTABLE\n"
          "  bulkhead-supervisor --allow-users SOCKET USER...\n",
          stderr);
    exit(2);
}

static bool add_rule(struct options *options, const char *option, const char *path) {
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
        options->rules[options->rule_count++] = (struct path_rule){path, kinds[index].access, kinds[index].follow, -1};
        return true;
    }
    return false;
}

static struct options parse(int count, char **words) {
    struct options options = {
        .executable = words[count - 1],
        .name = "helper",
        .rules = calloc((size_t)count, sizeof(struct path_rule)),
        .variables = calloc((size_t)count, sizeof(char *)),
        .settings = calloc((size_t)count, sizeof(char *)),
        .credentials = calloc((size_t)count, sizeof(char *)),
        .private_folders = calloc((size_t)count, sizeof(char *)),
    };
    if (!options.rules || !options.variables || !options.settings || !options.credentials || !options.private_folders || count % 2 != 0) usage();
    const char **variable = options.variables, **setting = options.settings, **credential = options.credentials;
    const char **private_folder = options.private_folders;
    for (int index = 1; index + 2 < count; index += 2) {
        const char *option = words[index], *value = words[index + 1];
        if (strcmp(option, "--confinement") == 0) {
            options.confinement = value;
        } else if (strcmp(option, "--broker") == 0) {
            options.broker = value;
        } else if (strcmp(option, "--may-stay") == 0) {
            options.may_stay = strcmp(value, "yes") == 0;
        } else if (strcmp(option, "--sandbox") == 0) {
            options.sandbox = value;
        } else if (strcmp(option, "--own") == 0) {
            *private_folder++ = value;
        } else if (strcmp(option, "--temporary") == 0) {
            options.wants_temporary_folder = strcmp(value, "yes") == 0;
        } else if (strcmp(option, "--zone-link") == 0) {
            options.zone_link = value;
        } else if (strcmp(option, "--set") == 0) {
            *setting++ = value;
        } else if (strcmp(option, "--name") == 0) {
            options.name = value;
        } else if (strcmp(option, "--library-path") == 0) {
            options.library_path = value;
        } else if (strcmp(option, "--runtime-folder") == 0) {
            options.runtime_folder = value;
        } else if (strcmp(option, "--state-folder") == 0) {
            options.state_folder = value;
        } else if (strcmp(option, "--chosen-folder") == 0) {
            options.may_choose_folder = true;
            options.may_write_chosen_folder |= strcmp(value, "write") == 0;
        } else if (strcmp(option, "--network") == 0) {
            options.network = strcmp(value, "yes") == 0;
            options.wants_own_network = strcmp(value, "own") == 0;
        } else if (strcmp(option, "--variable") == 0) {
            *variable++ = value;
        } else if (strcmp(option, "--credential") == 0) {
            *credential++ = value;
        } else if (strcmp(option, "--limits") == 0) {
            if (!tighten_limits(&options.limits, value)) usage();
        } else if (!add_rule(&options, option, value)) {
            usage();
        }
    }
    const char *level = options.sandbox ? options.sandbox : "";
    if (!options.confinement || (strcmp(level, "enhanced") && strcmp(level, "standard") && strcmp(level, "unconfined"))) {
        usage();
    }
    return options;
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
    if (getrlimit(RLIMIT_DATA, &memory) == 0 && memory.rlim_cur <= INT64_MAX) options.limits.memory_bytes = memory.rlim_cur;
    bar_missing_paths(&options);
    int socket = activation_socket();
    if (socket < 0) usage();
    if (options.wants_own_network) options.own_network = find_own_network(socket);
    fcntl(socket, F_SETFL, O_NONBLOCK);
    serve(&options, socket, sd_is_socket(socket, AF_UNIX, SOCK_STREAM, true) > 0);
    // Whatever became of the helper, its hosts have been told. A failed unit would only need resetting.
    return 0;
}
