"""The accuracy tables, on a few drawn parts in VisA's layout."""

import numpy as np
import pytest

import accuracy
from data_sets import open_sets
from edge_ad.evaluation.dataset import read_ground_truth, read_layout


@pytest.fixture
def visa(good_frames, new_frames, write_image, tmp_path):
    mask = np.zeros((384, 384), np.uint8)
    mask[180:200, 260:270], mask[180:200, 270:280] = 1, 5  # VisA numbers the kinds of defect.
    rows = ["object,split,label,image,mask"]
    for number, frame in enumerate([*good_frames[:10], *new_frames[:3]]):
        write_image(image := f"part/Data/Images/Normal/{number:04}.JPG", frame)
        rows.append(f"part,{'train' if number < 10 else 'test'},normal,{image},")
    write_image("part/Data/Images/Anomaly/000.JPG", np.where(mask[..., None], 30, new_frames[3]).astype(np.uint8))
    write_image("part/Data/Masks/Anomaly/000.png", mask)
    rows.append("part,test,anomaly,part/Data/Images/Anomaly/000.JPG,part/Data/Masks/Anomaly/000.png")
    (tmp_path / "split_csv").mkdir()
    (tmp_path / "split_csv/1cls.csv").write_text("\r\n".join(rows))
    return tmp_path


def test_visa_reads_as_the_mvtec_layout(visa):
    with open_sets(visa) as sets:
        assert len(list(sets["part"].glob("train/good/*"))) == 10
        labelled = read_layout(sets["part"])
        assert sorted(image.bad for image in labelled) == [False, False, False, True]
        assert read_ground_truth(next(image.mask for image in labelled if image.bad), (384, 384)).sum() == 400
    with pytest.raises(SystemExit, match="there is no candle"), open_sets(visa, ["candle"]):
        pass


def test_the_table_of_eight_images(visa, quick_fit, capsys, caplog):
    with caplog.at_level("WARNING", "edge_ad"):  # restores the level that the script sets
        accuracy.main([str(visa), "--preset", "default", "--images", "8", "--align", "off"])
    table = capsys.readouterr().out
    assert "labelled test set" in table and "| Training images | 8.0 |" in table and "| Box overlap | " in table
    assert all(f"| Stage {number} alone | 100.0 |" in table for number in (1, 2, 3))
