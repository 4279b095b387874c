/* A star's cluster is its neighborhood, so topics come out whole when a row has about as many
 * neighbors as its topic has rows. The threshold that does so varies tenfold between corpora, so
 * the choice aims at a number of edges, the least of three:
 *
 * - Both the number of topics and their size grow with a corpus, so the mean degree goes with the
 *   square root of the rows.
 * - Most pairs that have anything in common share it by chance, such as one word of two short
 *   texts, so at most a third of them are neighbors.
 * - On large inputs the edges grow only with the rows. */
#include "engine/star/threshold.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define DEGREE_PER_ROOT 3.0
#define SHARE_OF_RELATED_PAIRS (1.0 / 3)
#define AFFORDABLE_EDGES 8e6
#define AFFORDABLE_DEGREE 32.0
#define UNRELATED_THRESHOLD 0.5 /* where the sample shows no similarity at all */
#define GIANT_SHARE 0.9

double sm_pairs_per_sampled(const sm_star_job *star, const sm_histogram *histogram)
{
    double all = (double)star->distinct;
    double sampled = (double)histogram->rows;
    return sampled < 2 ? 0 : all * (all - 1) / (sampled * (sampled - 1));
}

/* In pairs of the sample. A list holds only the pairs that its maker found related. */
static double wanted_pairs(const sm_star_job *star, const sm_histogram *histogram)
{
    double rows = (double)star->distinct;
    double edges = fmin(rows * DEGREE_PER_ROOT * sqrt(rows) / 2,
                        fmax(AFFORDABLE_EDGES, rows * AFFORDABLE_DEGREE / 2));
    double share = star->data->kind == SM_EDGES ? 1 : SHARE_OF_RELATED_PAIRS;
    return fmin(edges / sm_pairs_per_sampled(star, histogram),
                share * (double)sm_pairs_from(histogram, 1));
}

/* The highest threshold whose pairs come nearest, by ratio, to those wanted; 0 if it has none. */
static double topic_threshold(const sm_star_job *star, const sm_histogram *histogram)
{
    double rows = (double)(star->rows - star->blanks);
    if (rows > (double)star->distinct * DEGREE_PER_ROOT * sqrt(rows))
        return 1; /* the copies alone are neighbors enough */
    const double wanted = wanted_pairs(star, histogram);
    double threshold = 0;
    double least_ratio = INFINITY;
    double pairs = 0;
    for (size_t bin = SM_BIN_ABOVE_ONE; bin > 0; bin--) {
        if (histogram->pairs[bin] == 0)
            continue;
        pairs += (double)histogram->pairs[bin];
        double ratio = fmax(pairs / wanted, wanted / pairs);
        if (ratio < least_ratio) {
            least_ratio = ratio;
            threshold = sm_bin_threshold(bin);
        }
    }
    return threshold;
}

sm_status sm_choose_threshold(const sm_star_job *star, const sm_histogram *histogram,
                              double *threshold)
{
    if (histogram->pairs[SM_BIN_ABOVE_ONE])
        return sm_fail(star->job->error, SM_WRONG_CALL,
                       "%s: there are similarities above 1, so their scale is unknown; "
                       "give a --threshold",
                       sm_data_name(star->data));
    *threshold = topic_threshold(star, histogram);
    if (*threshold == 0)
        *threshold = UNRELATED_THRESHOLD;
    return SM_OK;
}

sm_star_spread sm_describe_spread(const sm_star_job *star, const sm_histogram *histogram)
{
    sm_star_spread spread = {.rows = histogram->rows};
    double degree_per_pair =
        2 * sm_pairs_per_sampled(star, histogram) / fmax((double)star->distinct, 1);
    for (size_t step = 0; step < SM_SPREAD_STEPS; step++) {
        size_t bin = sm_bin_of((double)(step + 1) / SM_SPREAD_STEPS);
        spread.pairs[step] = sm_pairs_from(histogram, bin);
        spread.degrees[step] = (double)spread.pairs[step] * degree_per_pair;
    }
    return spread;
}

void sm_advise(const sm_star_job *star, const sm_histogram *histogram, const sm_star_result *result)
{
    const bool alone = result->isolated == star->rows;
    if (star->rows < 2 || (!alone && (double)result->largest < GIANT_SHARE * (double)star->rows))
        return;
    const double better = topic_threshold(star, histogram);
    char advice[128];
    if (better > 0 && (alone ? better < result->threshold : better > result->threshold))
        snprintf(advice, sizeof advice, "try --threshold %.15g", better);
    else if (alone)
        snprintf(advice, sizeof advice, "a lower --threshold may not help, as %s",
                 better > 0 ? "few rows are alike" : "no sampled rows have anything in common");
    else
        snprintf(advice, sizeof advice, "%s",
                 result->threshold == 1 ? "the rows are that much alike"
                                        : "try a higher --threshold");
    if (alone)
        sm_note(star->job, "no pair reaches the threshold %.15g, so every row is alone; %s",
                result->threshold, advice);
    else
        sm_note(star->job,
                "at the threshold %.15g one giant cluster holds %" PRIu64 " of the %" PRIu64
                " rows; %s",
                result->threshold, result->largest, star->rows, advice);
}
