import os

import pytest

import edge_ad


def test_a_saved_model_scores_the_same(model, inspector, new_frames, bad_frames):
    with edge_ad.Inspector(model) as unsaved:
        for frame in [*new_frames[:3], *bad_frames.values()]:
            assert unsaved.inspect(frame).score == inspector.inspect(frame).score


def test_loading_and_saving_again_gives_the_same_file(model_path, tmp_path):
    edge_ad.load(model_path).save(tmp_path / "new folder" / "again.ead")
    assert (tmp_path / "new folder" / "again.ead").read_bytes() == model_path.read_bytes()
    assert model_path.stat().st_size <= 20e6


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_old_file_whole(model, tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path = tmp_path / "part.ead"
    path.write_bytes(b"the old model")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, edge_ad.ModelError)):
        model.save(path)
    assert path.read_bytes() == b"the old model"
    assert list(tmp_path.iterdir()) == [path]
