#include "sim/serving/tournament.h"

#include "base/memory.h"

/* With no branch, which would be guessed wrong every other time. */
static void play(struct wt_entrant *tree, int32_t match)
{
    const struct wt_entrant *left = &tree[2 * match], *right = left + 1;
    tree[match] = left[(right->key < left->key) | ((right->key == left->key) & (right->index < left->index))];
}

void wt_tournament_init(struct wt_tournament *tournament, int32_t count, int64_t key)
{
    *tournament = (struct wt_tournament){wt_alloc(2 * (size_t)count, sizeof *tournament->tree), count};
    for (int32_t i = 0; i < count; i++)
        tournament->tree[count + i] = (struct wt_entrant){key, i};
    for (int32_t match = count - 1; match > 0; match--)
        play(tournament->tree, match);
}

void wt_tournament_set(struct wt_tournament *tournament, int32_t index, int64_t key)
{
    tournament->tree[tournament->count + index].key = key;
    for (int32_t match = (tournament->count + index) / 2; match > 0; match /= 2) {
        int32_t winner = tournament->tree[match].index;
        play(tournament->tree, match);
        if (winner != index && tournament->tree[match].index == winner)
            return;
    }
}

int64_t wt_tournament_runner_up(const struct wt_tournament *tournament)
{
    int64_t least = INT64_MAX;
    for (int32_t place = tournament->count + tournament->tree[1].index; place > 1; place /= 2)
        least = WT_MIN(least, tournament->tree[place ^ 1].key);
    return least;
}
