#include "base/suggest.h"

#include "base/memory.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SUGGESTIONS = 5, MAX_LETTERS = 96, NOT_NEAR = INT_MAX };

struct word {
    char letters[MAX_LETTERS + 1];
    int length;
};

static struct word letters_of(const char *text)
{
    struct word word = {0};
    for (; *text && word.length < MAX_LETTERS; text++)
        if (isalnum((unsigned char)*text))
            word.letters[word.length++] = (char)tolower((unsigned char)*text);
    return word;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn `typed` into the whole of
 * `name`, and into the best-matching start of it. */
static void count_edits(const struct word *typed, const struct word *name, int *to_whole, int *to_start)
{
    unsigned char edits[MAX_LETTERS + 1][MAX_LETTERS + 1] = {0};
    const char *a = typed->letters, *b = name->letters;
    for (int i = 0; i <= typed->length; i++) {
        for (int j = 0; j <= name->length; j++) {
            int best = i + j;
            if (i && j) {
                best = WT_MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = WT_MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = WT_MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    *to_whole = *to_start = edits[typed->length][name->length];
    for (int j = 0; j < name->length; j++)
        *to_start = WT_MIN(*to_start, edits[typed->length][j]);
}

/* Lower is nearer: the same letters, then a part of the name, then a name inside what was typed, then typos.
 */
static int distance(const struct word *typed, const char *text)
{
    struct word name = letters_of(text);
    if (strcmp(name.letters, typed->letters) == 0)
        return 0;
    if (typed->length >= 2 && strstr(name.letters, typed->letters))
        return 1;
    if (name.length >= 4 && strstr(typed->letters, name.letters))
        return 2;
    int to_whole, to_start, allowed = (typed->length + 1) / 4;
    count_edits(typed, &name, &to_whole, &to_start);
    if (to_whole <= allowed)
        return 2 * to_whole;
    return typed->length >= 4 && to_start <= allowed ? 2 * to_start + 1 : NOT_NEAR;
}

void wt_suggest(char *out, size_t size, const char *typed, const char *const *names, size_t count)
{
    if (size == 0)
        return;
    out[0] = '\0';
    struct word word = letters_of(typed);
    int nearest = NOT_NEAR;
    for (size_t i = 0; i < count; i++) {
        int d = distance(&word, names[i]);
        nearest = WT_MIN(nearest, d);
    }
    size_t used = 0, written = 0;
    for (size_t i = 0; i < count && nearest != NOT_NEAR && written < MAX_SUGGESTIONS; i++) {
        const char *separator = written ? ", " : "";
        if (distance(&word, names[i]) != nearest || used + strlen(separator) + strlen(names[i]) >= size)
            continue;
        used += (size_t)snprintf(out + used, size - used, "%s%s", separator, names[i]);
        written++;
    }
}
