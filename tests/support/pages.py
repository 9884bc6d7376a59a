"""What a person does on the playground and the API reference."""

import json
import os
import subprocess
import sys

from playwright.sync_api import expect

PHONE = {"width": 390, "height": 800}


def enter_key(page, key, label="API key"):
    page.get_by_label(label, exact=True).fill(key)
    page.keyboard.press("Tab")


def panel(page, heading):
    section = page.get_by_role("region", name=heading, exact=True)
    section.scroll_into_view_if_needed()
    return section


def choose(section, content, name="a.png"):
    with section.page.expect_file_chooser() as chooser:
        section.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "image/png", "buffer": content})


def pasted_calls(section, folder, **environment):
    """Runs its curl and its Python as they are shown, and gives the reply that both get."""
    section.get_by_text("Call it from").click()
    curl, python = (section.locator(kind).text_content() for kind in (".curl", ".python"))
    for link in section.locator("a[download]").all():
        with section.page.expect_download() as download:
            link.click()
        download.value.save_as(folder / download.value.suggested_filename)
    first, second = (
        json.loads(subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True).stdout)
        for command in (["sh", "-c", curl], [sys.executable, "-c", python])
    )
    assert first == second
    return first


def operation(page, title):
    found = page.locator(".operation", has=page.get_by_text(title, exact=True))
    found.locator("summary").first.click()
    return found


def assert_every_example_runs(page):
    """Gives their titles."""
    expect(page.locator(".operation").first).to_be_visible()
    titles = page.locator(".operation > summary code").all_text_contents()
    for each in page.locator(".operation").all():
        each.evaluate("node => { node.open = true; node.querySelector('button').click(); }")
    expect(page.locator(".reply")).to_have_count(len(titles))
    statuses = [text[:3] for text in page.locator(".reply").all_text_contents()]
    assert dict(zip(titles, statuses, strict=True)) == dict.fromkeys(titles, "200")
    return titles
