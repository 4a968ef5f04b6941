"""Helpers that inspect a report as HTML text or in a browser."""

from html.parser import HTMLParser


def extract_texts(html):
    """Return the text nodes of ``html`` in document order."""
    texts = []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.feed(html)
    return texts


def record_events(page):
    """Return a list that collects request URLs, console messages, errors and dialogs.

    Requests for ``data:`` URLs are not collected.
    """
    events = []

    def record_event(event):
        description = getattr(event, "url", str(event))
        if not description.startswith("data:"):
            events.append(description)

    for event_type in ("request", "console", "pageerror", "dialog"):
        page.on(event_type, record_event)
    return events
