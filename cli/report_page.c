#include "config.h"

#include "cli/report_page.h"

#include <stdarg.h>
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { margin: 0; background: #f4f5f7; color: #1f2933; font: 15px/1.5 system-ui,\n"
    "  sans-serif }\n"
    "main { max-width: 1240px; margin: auto; padding: 28px 20px; display: grid; gap: 18px;\n"
    "  grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 1fr)) }\n"
    "main > :not(figure, .half) { grid-column: 1 / -1 }\n"
    "h1, h2, h3, p, dl, dd, figure { margin: 0; overflow-wrap: anywhere }\n"
    "h1 { font-size: 28px } h2 { margin-top: 14px } h3 { font-size: 17px }\n"
    "figure, section, dl { background: white; border: 1px solid #dde1e6; border-radius: 8px;\n"
    "  padding: 16px 20px; min-width: 0 }\n"
    "dl { display: flex; flex-wrap: wrap; gap: 12px 26px }\n"
    "dd { font-size: 18px; font-weight: 600 }\n"
    "dt, .note, footer { color: #5b6673; font-size: 13.5px }\n"
    ".advice { border-left: 4px solid #0072b2 }\n"
    ".advice p:first-child { font-size: 18px; font-weight: 600 }\n"
    "svg { display: block; width: 100%; height: auto; margin-top: 6px }\n"
    "section { overflow-x: auto } .half { max-height: 420px }\n"
    "table { border-collapse: collapse; width: 100%; margin-top: 8px; font-size: 14px;\n"
    "  font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 4px 10px; text-align: right; vertical-align: top; unicode-bidi: isolate;\n"
    "  border-bottom: 1px solid #e8ebee }\n"
    ".text { text-align: left; overflow-wrap: break-word; min-width: 5em; max-width: 30em }\n"
    ".best { background: #e3f1fa }\n"
    "</style>\n";

void put_markup(page *page, const char *markup)
{
    fputs(markup, page->html);
}

void put_element(page *page, const char *tag, const char *format, ...)
{
    char text[PRINTABLE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    format_printable(text, format, arguments);
    va_end(arguments);

    fprintf(page->html, "<%s>", tag);
    for (const char *byte = text; *byte; byte++)
        fprintf(page->html, strchr("&<>\"'", *byte) ? "&#%d;" : "%c", *byte);
    fprintf(page->html, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

void begin_page(page *page, const char *kind, const char *name)
{
    put_markup(page, head);
    put_element(page, "title", "%s: %s", kind, name);
    put_markup(page, "</head>\n<body>\n<main>\n");
    put_element(page, "h1", "%s: %s", kind, name);
}

void end_page(page *page)
{
    put_element(page, "footer", "Made by " PACKAGE_STRING ".");
    put_markup(page, "</main>\n</body>\n</html>\n");
}

void put_fact(page *page, const char *name, const char *value)
{
    put_markup(page, "<div>");
    put_element(page, "dt", "%s", name);
    put_element(page, "dd", "%s", value);
    put_markup(page, "</div>\n");
}

void begin_table(page *page, const char *heading, const char *caption, bool wide)
{
    put_markup(page, wide ? "<section>\n" : "<section class=\"half\">\n");
    put_element(page, "h3", "%s", heading);
    put_element(page, "p class=\"note\"", "%s", caption);
    put_markup(page, "<table>\n");
}

void end_table(page *page)
{
    put_markup(page, "</table>\n</section>\n");
}
