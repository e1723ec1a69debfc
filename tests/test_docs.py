"""Every command, Python example and link in the README and docs/, followed as a reader would."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad.cli.arguments import parse_arguments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These installs and builds are made by .ci/run, or need another machine.
SETTING_UP = r"python3 -[mc] |source|sudo|cmake|runtime/cpp/|(build/)?edge-ad-inspect|(\.venv/bin/)?(pip|pytest)"
# These need a GPU or a camera, never end, or have a test of their own. Only their arguments are checked.
NOT_RUN_HERE = r"tensorrt|--backend cuda|pycuda|rtsp://|part\.ead 0 |--watch|edge-ad (demo|doctor)"


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def bench_top(tmp_path, model_path, good_frames, new_frames, bad_frames, write_image):
    """The files that the docs speak of."""
    for number, frame in enumerate(good_frames[:5]):
        write_image(f"good/{number}.png", frame)
    pitted = cv2.circle(new_frames[1].copy(), (303, 278), 14, (20, 20, 20), -1)
    for name in ("frame.png", "today/a.png", "dataset/good/a.png"):
        write_image(name, new_frames[0])
    for name, frame in {"bad.png": pitted, "today/b.png": pitted, "dataset/bad/a.png": bad_frames["chip"]}.items():
        write_image(name, frame)
    write_image("mask.png", cv2.circle(np.zeros(pitted.shape[:2], np.uint8), (192, 192), 180, 255, -1))
    video = cv2.VideoWriter(str(tmp_path / "shift.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, pitted.shape[1::-1])
    for frame in new_frames[:3]:
        video.write(frame)
    video.release()
    shutil.copy(model_path, tmp_path / "part.ead")


def follow_command(command, run):
    program, *arguments = shlex.split(command)
    if program == "python":  # The benchmarks take too long for CI.
        script = (ROOT / arguments[0]).read_text()
        assert all(f'"{option}"' in script for option in arguments if option.startswith("--")), command
        return
    assert Path(program).name == "edge-ad", f"no test knows what to do with: {command}"
    parse_arguments(arguments)
    if not re.search(NOT_RUN_HERE, command):
        status, _, errors = run(*arguments)
        assert status == 0 or (status, arguments[0]) == (1, "inspect"), f"{command}\n{errors}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_a_pages_examples_run_in_their_order(page, bench_top, run, tiny_fit, new_frames):
    names = {"edge_ad": edge_ad, "frame": new_frames[0]}
    for language, text in blocks(page):
        if language == "python":
            code = compile(text, page.name, "exec")
            if not re.search(NOT_RUN_HERE, text):
                exec(code, names)
            continue
        for line in text.splitlines():
            for command in line.partition("  #")[0].split(" && "):
                if not re.match(SETTING_UP, command):
                    follow_command(command, run)


def test_ci_runs_the_readmes_test_command():
    (command,) = (line for _, text in blocks(PAGES[0]) for line in text.splitlines() if "pytest" in line)
    assert command.partition("  #")[0] in (ROOT / ".ci/run").read_text().splitlines()


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {file}#{anchor}"
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
