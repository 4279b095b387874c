#include "io/publish.h"

#include "io/digest.h"
#include "tests/unit/backends.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char home[PATH_MAX];
static sm_error error;
static sm_publication run;

static void enter_folder(void)
{
    make_test_folder(home);
    ck_assert_int_eq(chdir(home), 0);
}

static void leave_folder(void)
{
    ck_assert_int_eq(chdir(path_in(home, "..")), 0);
    remove_test_folder(home);
}

static void put(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

static void assert_holds(const char *path, const char *text)
{
    size_t size = 0;
    char *found = read_file(path, &size);
    ck_assert_pstr_eq(found, text);
    free(found);
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static void assert_done(sm_status status)
{
    ck_assert_msg(status == SM_OK, "%s", error.message);
}

static void assert_failed(sm_status status, const char *cause)
{
    ck_assert_int_ne(status, SM_OK);
    ck_assert_msg(strstr(error.message, cause), "%s", error.message);
    error = (sm_error){.status = SM_OK};
}

static void assert_refused(const char *path, unsigned flags, const char *cause)
{
    sm_publication other;
    assert_failed(sm_publication_begin(&other, path, flags, &error), cause);
    sm_publication_discard(&other);
}

static void build(const char *path, unsigned flags, const char *labels)
{
    assert_done(sm_publication_begin(&run, path, flags, &error));
    put(path_in(run.folder, run.file_name ? run.file_name : "labels.npy"), labels);
    if (!run.file_name)
        put(path_in(run.folder, "summary.json"), "{\"format\": 1, \"command\": \"kmeans\"}");
}

static void publish(const char *path, unsigned flags, const char *labels)
{
    build(path, flags, labels);
    assert_done(sm_publish(&run));
    ck_assert(!exists(run.partial));
}

/* As the end of the process would. */
static void kill_run(void)
{
    close(run.lock);
}

START_TEST(a_result_appears_whole)
{
    build("out//", 0, "first");
    ck_assert(!exists("out"));
    assert_done(sm_publish(&run));
    sm_publication_discard(&run);
    assert_holds("out/labels.npy", "first");
    ck_assert(!exists("out.partial"));
}
END_TEST

START_TEST(only_force_replaces_a_result)
{
    if (_i) /* as on NFS, whose renames take no flags */
        deny_system_call(SYS_renameat2, EINVAL);
    char subfolder[PATH_MAX];
    build("out", 0, "first");
    assert_done(sm_publication_subfolder(&run, "0.25", subfolder));
    put(path_in(subfolder, "clusters.csv"), "");
    put(path_in(run.folder, "summary.json"),
        "{\"format\": 1, \"command\": \"star\", \"results\": [{\"folder\": \"0.25\"}]}");
    assert_done(sm_publish(&run));
    ck_assert(exists("out/0.25/clusters.csv"));
    assert_refused("out", 0, "--force");

    build("out", SM_PUBLISH_FORCE, "failed");
    sm_publication_discard(&run);
    assert_holds("out/labels.npy", "first");
    ck_assert(!exists("out.partial"));

    publish("out", SM_PUBLISH_FORCE, "second");
    assert_holds("out/labels.npy", "second");
    ck_assert(!exists("out/0.25"));
}
END_TEST

START_TEST(force_spares_what_is_not_a_result)
{
    publish("out", 0, "first");
    put("out/summary.json", "{\"format\": 1, \"command\": \"star\", \"folder\": \"0.5\"}");
    ck_assert_int_eq(mkdir("out/0.5", 0777), 0);
    put("out/0.5/notes.txt", "mine");
    assert_refused("out", SM_PUBLISH_FORCE, "0.5/notes.txt");

    ck_assert_int_eq(mkdir("truth", 0777), 0);
    put("truth/labels.npy", "mine");
    put("truth/summary.json", "{\"accuracy\": 1}");
    assert_refused("truth", SM_PUBLISH_FORCE, "no starmeans result");

    publish("linked", 0, "first");
    ck_assert_int_eq(symlink("../truth", "linked/0.1"), 0);
    assert_refused("linked", SM_PUBLISH_FORCE, "0.1");
    assert_holds("truth/labels.npy", "mine");
}
END_TEST

START_TEST(force_spares_the_results_of_other_runs_in_numbered_folders)
{
    if (_i)
        publish("out", 0, "first");
    else
        ck_assert_int_eq(mkdir("out", 0777), 0);
    publish("out/3", 0, "another");
    assert_refused("out", SM_PUBLISH_FORCE, "holds 3");
    assert_holds("out/3/labels.npy", "another");
}
END_TEST

START_TEST(a_folder_that_is_only_named_like_a_partial_one_is_spared)
{
    publish("out.partial", 0, "finished");
    assert_refused("out", SM_PUBLISH_FORCE, "move it away");
    assert_holds("out.partial/labels.npy", "finished");

    ck_assert_int_eq(mkdir("runs.partial", 0777), 0);
    publish("runs.partial/2024", 0, "finished");
    assert_refused("runs", SM_PUBLISH_FORCE, "runs.partial/2024");

    ck_assert_int_eq(mkdir("pairs.csv.partial", 0777), 0);
    put("pairs.csv.partial/pairs.csv", "mine");
    assert_refused("pairs.csv", SM_PUBLISH_FILE, "move it away");
}
END_TEST

START_TEST(paths_that_cannot_take_a_result_are_refused)
{
    put("file", "mine");
    put("taken.partial", "mine");
    ck_assert_int_eq(symlink("nowhere", "dangling"), 0);
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    assert_refused("file", SM_PUBLISH_FORCE, "not a folder");
    assert_refused("file/out", 0, "Not a directory");
    assert_refused("taken", 0, "taken.partial");
    assert_refused("dangling", 0, "link");
    assert_refused("absent/out", 0, "No such file");
    assert_refused(".", SM_PUBLISH_FORCE, "current folder");
    assert_refused("", 0, "empty");
    assert_refused("pipe", SM_PUBLISH_FILE | SM_PUBLISH_FORCE, "not a file");
    assert_refused("pairs.csv/", SM_PUBLISH_FILE, "names a folder");
}
END_TEST

START_TEST(a_linked_private_folder_stays_so)
{
    ck_assert_int_eq(mkdir("real", 0700), 0);
    ck_assert_int_eq(symlink("real", "out"), 0);
    publish("out/", 0, "first");
    publish("out", SM_PUBLISH_FORCE, "second");
    assert_holds("real/labels.npy", "second");
    struct stat status;
    ck_assert(lstat("out", &status) == 0 && S_ISLNK(status.st_mode));
    ck_assert(stat("out", &status) == 0 && (status.st_mode & ACCESSPERMS) == 0700);
}
END_TEST

START_TEST(two_runs_cannot_share_a_path)
{
    build("out", 0, "first");
    assert_refused("./out/", SM_PUBLISH_FORCE, "another run");
    assert_done(sm_publish(&run));
    assert_holds("out/labels.npy", "first");
}
END_TEST

START_TEST(a_stale_partial_is_cleared_unless_it_holds_something_foreign)
{
    build("out", 0, "killed");
    put(path_in(run.folder, "centers.npy"), "killed");
    kill_run();
    put("out.partial/thesis.tex", "mine");
    assert_refused("out", SM_PUBLISH_FORCE, "thesis.tex");
    assert_holds("out.partial/result/centers.npy", "killed");
    ck_assert_int_eq(unlink("out.partial/thesis.tex"), 0);
    publish("out", 0, "second");
    ck_assert(!exists("out/centers.npy"));
}
END_TEST

START_TEST(a_kill_between_two_renames_loses_nothing)
{
    publish("out", 0, "first");
    build("out", SM_PUBLISH_FORCE, "killed");
    ck_assert_int_eq(rename("out", "out.partial/replaced"), 0);
    kill_run();
    assert_refused("out", 0, "--force");
    assert_holds("out/labels.npy", "first");
}
END_TEST

START_TEST(a_path_taken_meanwhile_keeps_both)
{
    build("out", SM_PUBLISH_FORCE, "new");
    ck_assert_int_eq(mkdir("out", 0777), 0);
    put("out/notes.txt", "mine");
    assert_failed(sm_publish(&run), "out.partial/result");
    sm_publication_discard(&run);
    assert_holds("out/notes.txt", "mine");
    assert_holds("out.partial/result/labels.npy", "new");
}
END_TEST

START_TEST(checkpoints_last_until_a_run_finishes_or_starts_afresh)
{
    build("out", 0, "failed");
    put("out.partial/checkpoint", "saved");
    sm_publication_discard(&run);
    assert_refused("out", 0, "--resume");
    build("out", _i ? SM_PUBLISH_RESUME : SM_PUBLISH_FORCE, "second");
    ck_assert_int_eq(exists("out.partial/checkpoint"), _i);
    assert_done(sm_publish(&run));
    ck_assert(!exists("out.partial") && !exists("out/checkpoint"));
}
END_TEST

START_TEST(a_file_works_alike)
{
    put("pairs.csv", "");
    publish("pairs.csv", SM_PUBLISH_FILE, "first");
    assert_refused("pairs.csv", SM_PUBLISH_FILE, "--force");
    build("pairs.csv", SM_PUBLISH_FILE | SM_PUBLISH_FORCE, "killed");
    kill_run();
    assert_holds("pairs.csv", "first");
    publish("pairs.csv", SM_PUBLISH_FILE | SM_PUBLISH_FORCE, "second");
    assert_holds("pairs.csv", "second");
}
END_TEST

static bool has_digest(const char *folder, const char *digest)
{
    char found[SM_DIGEST_BYTES];
    assert_done(sm_digest_folder(folder, found, &error));
    return strcmp(found, digest) == 0;
}

START_TEST(the_digest_covers_names_and_bytes_but_not_the_summary)
{
    static char large[100000];
    char digest[SM_DIGEST_BYTES];
    memset(large, 'x', sizeof large - 1);
    publish("a", 0, large);
    publish("other", 0, large);
    put("other/summary.json", "differs");
    assert_done(sm_digest_folder("a", digest, &error));
    ck_assert(has_digest("other/", digest));
    ck_assert_int_eq(rename("other/labels.npy", "other/centers.npy"), 0);
    ck_assert(!has_digest("other", digest));
    large[sizeof large - 2] = 'y';
    put("a/labels.npy", large);
    ck_assert(!has_digest("a", digest));
}
END_TEST

SUITE(publish)
{
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, a_result_appears_whole);
    tcase_add_loop_test(tests, only_force_replaces_a_result, 0, 1 + can_deny_system_calls());
    tcase_add_test(tests, force_spares_what_is_not_a_result);
    tcase_add_loop_test(tests, force_spares_the_results_of_other_runs_in_numbered_folders, 0, 2);
    tcase_add_test(tests, a_folder_that_is_only_named_like_a_partial_one_is_spared);
    tcase_add_test(tests, paths_that_cannot_take_a_result_are_refused);
    tcase_add_test(tests, a_linked_private_folder_stays_so);
    tcase_add_test(tests, two_runs_cannot_share_a_path);
    tcase_add_test(tests, a_stale_partial_is_cleared_unless_it_holds_something_foreign);
    tcase_add_test(tests, a_kill_between_two_renames_loses_nothing);
    tcase_add_test(tests, a_path_taken_meanwhile_keeps_both);
    tcase_add_loop_test(tests, checkpoints_last_until_a_run_finishes_or_starts_afresh, 0, 2);
    tcase_add_test(tests, a_file_works_alike);
    tcase_add_test(tests, the_digest_covers_names_and_bytes_but_not_the_summary);
}
