from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
from sklearn.metrics import roc_auc_score

import edge_ad
from edge_ad.evaluation.metrics import PixelMetrics, auroc

BOTTLE = Path(__file__).parents[3] / "shared" / "data" / "bottle"


@pytest.mark.parametrize("seed", range(5))
def test_auroc_equals_scikit_learns_with_ties(seed):
    random = np.random.default_rng(seed)
    good, bad = random.integers(0, 9, 30), random.integers(3, 12, 17)
    assert auroc(good, bad) == pytest.approx(roc_auc_score([0] * 30 + [1] * 17, [*good, *bad]))


@pytest.mark.parametrize("seed", range(3))
def test_pixel_figures_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    masks = scipy.ndimage.gaussian_filter(random.normal(size=(3, 40, 50)), (0, 2, 2)) > 0.15
    heatmaps = (random.random(masks.shape) + 0.4 * masks).astype(np.float32)
    metrics = PixelMetrics()
    regions = []
    for heatmap, mask in zip(heatmaps, masks, strict=True):
        metrics.add(heatmap, mask)
        labels, count = scipy.ndimage.label(mask, np.ones((3, 3)))
        regions += [heatmap[labels == label] for label in range(1, count + 1)]
    thresholds = np.quantile(heatmaps[~masks], 1 - np.linspace(0.0005, 0.2995, 300))
    overlap = np.mean([[np.mean(region > threshold) for region in regions] for threshold in thresholds])
    assert metrics.auroc() == pytest.approx(roc_auc_score(masks.ravel(), heatmaps.ravel()), abs=1e-4)
    assert metrics.au_pro() == pytest.approx(overlap, abs=2e-3)


def test_the_mvtec_layout_with_masks(model_path, inspector, new_frames, write_image, tmp_path):
    mask = np.zeros((384, 384), np.uint8)
    mask[180:200, 260:280] = 1
    marked = np.where(mask[..., None], 30, new_frames[0]).astype(np.uint8)
    write_image("train/good/0.png", new_frames[0])
    write_image("test/good/0.png", new_frames[1])
    write_image("test/spot/0.png", marked)
    write_image("test/spot/no mask.png", marked)
    write_image("ground_truth/spot/0_mask.png", mask)
    (tmp_path / "test/spot/empty.png").touch()

    result = edge_ad.evaluate(model_path, tmp_path)

    assert (result.good, result.bad, result.bad_without_mask, len(result.errors)) == (1, 2, 1, 1)
    assert (result.image_auroc, result.recall, result.false_reject_rate) == (1, 1, 0)
    assert min(result.pixel_auroc, result.au_pro) > 0.95
    assert result.images[1].score == inspector.inspect(marked).score
    assert edge_ad.evaluate(model_path, tmp_path / "test").pixel_auroc == result.pixel_auroc
    assert edge_ad.evaluate(model_path, tmp_path, all_stages=True).exits == {"good": [0, 0, 0, 1], "bad": [0, 0, 0, 2]}


def test_plain_folders(model_path, new_frames, bad_frames, write_image, tmp_path):
    with pytest.raises(edge_ad.InputError, match="good and bad"):
        edge_ad.evaluate(model_path, tmp_path)
    write_image("Good/0.png", new_frames[1])
    only_good = edge_ad.evaluate(model_path, tmp_path)
    assert (only_good.false_reject_rate, only_good.recall, only_good.image_auroc) == (0, None, None)
    write_image("bad/monday/0.png", bad_frames["chip"])
    write_image("dented/0.png", bad_frames["chip"])
    write_image("good lot 2/0.png", new_frames[2])
    both = edge_ad.evaluate(model_path, tmp_path)
    assert both.folders == {"good": {"Good": 1, "good lot 2": 1}, "bad": {"bad": 1, "dented": 1}}
    assert (both.bad, both.recall, both.pixel_auroc) == (2, 1, None)


@pytest.mark.skipif(not BOTTLE.is_dir(), reason="needs ../shared/data")
def test_real_bottles():
    model = edge_ad.fit(BOTTLE / "train" / "good", progress=None)
    full, lazy = (edge_ad.evaluate(model, BOTTLE, all_stages=all_stages) for all_stages in (True, False))
    assert full.image_auroc >= 0.995
    assert min(full.pixel_auroc, lazy.pixel_auroc) >= 0.965
    assert lazy.recall >= 0.98
    assert lazy.false_reject_rate <= 0.05
    assert sum(lazy.exits["good"][:3]) >= lazy.good / 2


@pytest.mark.parametrize("name", ["OK", "Pass", "normal", "Good parts"])
def test_the_usual_names_of_good_parts(model_path, write_image, new_frames, bad_frames, tmp_path, name):
    write_image(f"{name}/a.png", new_frames[1])
    for other in ("NOK", "abnormal", "passivation"):
        write_image(f"{other}/a.png", bad_frames["chip"])
    evaluation = edge_ad.evaluate(model_path, tmp_path)
    assert (evaluation.folders["good"], evaluation.bad, evaluation.image_auroc) == ({name: 1}, 3, 1)
