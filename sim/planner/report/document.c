#include "sim/planner/report/document.h"

#include "sim/planner/report/html.h"

__asm__(".pushsection .rodata\n"
        "style:\n"
        ".incbin \"" WT_REPORT_STYLE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char style[] __attribute__((visibility("hidden")));

/* The policy keeps the page from running or fetching anything, whatever it came to hold. */
void wt_document_begin(FILE *out, const char *kind, const char *subject)
{
    wt_html(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
            "'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>%s%s</title>\n<style>\n",
            kind, subject);
    fputs(style, out);
    wt_html(out, "</style>\n</head>\n<body>\n<main>\n");
}

void wt_document_end(FILE *out, bool is_predicted)
{
    wt_html(out, "<footer>Made by warptime %s.%s</footer>\n</main>\n</body>\n</html>\n", WT_VERSION,
            is_predicted ? " Every figure is a prediction: no physical GPU ran this workload." : "");
}
