/* Strings that grow. Each is from wt_format, or NULL, and is released with free(). */
#ifndef WT_BASE_STRING_H
#define WT_BASE_STRING_H

/* The separator goes first unless the string is empty. */
void wt_append(char **text, const char *separator, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds one word to a shell command, in quotes unless it is plain. */
void wt_append_quoted(char **command, const char *word);

/* The words that a shell would make of a text, for wt_words_free. NULL if it has none, or an open quote. */
char **wt_split_words(const char *text);

#endif
