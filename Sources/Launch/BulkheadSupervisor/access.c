// A socket unit can name one user and one group. More users need an access control list.
#include <errno.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "supervisor.h"

static int by_user(const void *left, const void *right) {
    const struct posix_acl_xattr_entry *a = left, *b = right;
    return (a->e_id > b->e_id) - (a->e_id < b->e_id);
}

int allow_users(const char *path, char *const *names, size_t count) {
    enum { MOST_USERS = 256, CONNECT = ACL_READ | ACL_WRITE };
    const __u32 no_id = (__u32)ACL_UNDEFINED_ID;
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[MOST_USERS + 4];
    } list = {{POSIX_ACL_XATTR_VERSION}, {{ACL_USER_OBJ, CONNECT, no_id}}};
    struct posix_acl_xattr_entry *next = list.entries + 1;

    for (size_t index = 0; index < count; index++) {
        char *end;
        unsigned long number = strtoul(names[index], &end, 10);
        const struct passwd *user = *end ? getpwnam(names[index]) : NULL;
        if ((*end && !user) || index == MOST_USERS) {
            fprintf(stderr, "bulkhead-supervisor: can't allow the user '%s'\n", names[index]);
            return 1;
        }
        *next++ = (struct posix_acl_xattr_entry){ACL_USER, CONNECT, user ? user->pw_uid : (__u32)number};
    }
    // The kernel wants the entries in order.
    qsort(list.entries + 1, count, sizeof *next, by_user);
    struct stat status;
    bool group_may_connect = lstat(path, &status) == 0 && (status.st_mode & S_IWGRP);
    *next++ = (struct posix_acl_xattr_entry){ACL_GROUP_OBJ, group_may_connect ? CONNECT : 0, no_id};
    *next++ = (struct posix_acl_xattr_entry){ACL_MASK, CONNECT, no_id};
    *next++ = (struct posix_acl_xattr_entry){ACL_OTHER, 0, no_id};

    if (lsetxattr(path, "system.posix_acl_access", &list, (size_t)((char *)next - (char *)&list), 0) == 0) return 0;
    fprintf(stderr, "bulkhead-supervisor: can't set an access control list on %s: %s\n", path, strerror(errno));
    return 1;
}
