#include "base/string.h"

#include "base/memory.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

void wt_append(char **text, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *piece = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *joined = *text && **text ? wt_format("%s%s%s", *text, separator, piece) : wt_format("%s", piece);
    free(*text);
    *text = joined;
}

void wt_append_quoted(char **command, const char *word)
{
    bool plain = *word && !word[strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=:,./@%")];
    g_autofree char *quoted = g_shell_quote(word);
    wt_append(command, " ", "%s", plain ? word : quoted);
}

char **wt_split_words(const char *text)
{
    int count;
    g_auto(GStrv) parsed = NULL;
    if (!g_shell_parse_argv(text, &count, &parsed, NULL))
        return NULL;
    char **words = wt_alloc((size_t)count + 1, sizeof *words);
    for (int i = 0; i < count; i++)
        words[i] = wt_format("%s", parsed[i]);
    return words;
}
