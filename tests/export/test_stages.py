"""The graphs against torch's features and the literal formula in float64."""

import cv2
import numpy as np
import onnx
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.special

from edge_ad.fitting.pca import group_cells
from edge_ad.fitting.views import open_driver
from edge_ad_export.graphs.backbone import TAPS, Convolution
from edge_ad_export.graphs.heads import Classifier, Head, Subspace, round_directions
from edge_ad_export.graphs.program import ProgramBuilder, compiled_many
from edge_ad_export.graphs.stages import Fusion, add_stages
from edge_ad_export.weights import load_backbone

TILE_WH = (160, 96)  # not square, and odd grids at the last stage
UNITS = [2.0, 3.0, 0.5, 5.0]


def torch_features(tiles):
    """For each tap, images x cells x channels."""
    timm, torch = map(pytest.importorskip, ("timm", "torch"))
    network = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True).double().eval()
    taps = []

    def record(norm, inputs):  # timm fuses the ReLU6 into its norm layer
        plain = torch.nn.functional.batch_norm(inputs[0], norm.running_mean, norm.running_var, norm.weight, norm.bias)
        taps.append(plain.flatten(2).mT.numpy())

    for block in ("2.1", "3.2", "4.1", "5.0"):
        network.get_submodule(f"blocks.{block}.bn2").register_forward_pre_hook(record)
    normalised = (tiles[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        network(torch.from_numpy(normalised).permute(0, 3, 1, 2))
    return taps


def literal_map(distances, stride):
    width, height = TILE_WH
    full = scipy.ndimage.map_coordinates(distances, np.mgrid[:height, :width] / stride, order=1, mode="nearest")
    rows, columns = np.mgrid[:height, :width]
    smoothed = np.empty((height // 4, width // 4))
    for row, column in np.ndindex(smoothed.shape):
        weights = np.exp(-((rows - 4 * row - 1.5) ** 2 + (columns - 4 * column - 1.5) ** 2) / (2 * 4.0**2))
        smoothed[row, column] = np.average(full, weights=weights)
    return smoothed


@pytest.mark.parametrize(("side", "fuse", "learns"), [(2, True, True), (1, True, True), (1, False, False)])
def test_each_graph_equals_the_literal_null_space_norm(good_frames, bad_frames, side, fuse, learns):
    tiles = np.array([cv2.resize(frame, TILE_WH) for frame in [bad_frames["stain"], *good_frames]])
    heads, own_maps, random = [], [], np.random.default_rng(1)
    for tap, features, unit in zip(TAPS, torch_features(tiles), UNITS, strict=True):
        projection, classifier, factors = None, None, 1
        if learns:
            kernel, bias = random.normal(0, 0.05, (64, tap.channels)), random.normal(size=64)
            projection, features = Convolution(kernel[..., None, None], bias), features @ kernel.T + bias
            classifier = Classifier(*(random.normal(0, 0.3, shape) for shape in ((64, 8), 8, (8, 1), 1)))
            hidden = np.maximum(features[0] @ classifier.hidden + classifier.hidden_bias, 0)
            factors = 1 + 0.75 * scipy.special.expit(hidden @ classifier.output + classifier.output_bias).ravel()
        groups = group_cells(tap.grid_hw(TILE_WH), side)
        means = features[1:].mean(axis=0)
        distances, bases = np.empty(len(means)), []
        for cells in groups:
            centred = (features[1:, cells] - means[cells]).reshape(-1, means.shape[1])
            high = np.linalg.svd(centred, full_matrices=False)[2][: 12 if learns else 24].T
            low = scipy.linalg.null_space(high.T)
            distances[cells] = np.linalg.norm((features[0, cells] - means[cells]) @ low, axis=1)
            bases.append(high)
        subspace = Subspace(groups, means, groups, round_directions(np.array(bases)))
        heads.append(Head(subspace, classifier, projection=projection))
        own_maps.append(literal_map((factors * distances).reshape(tap.grid_hw(TILE_WH)), tap.stride) / unit)

    mask, *dampings = np.random.default_rng(0).integers(0, 5, (5, *own_maps[0].shape)).astype(np.float32) / 4
    own_maps = own_maps * np.array(dampings) * mask
    program = ProgramBuilder()
    program.given("tile", 96, 3 * 160), program.given("mask", *mask.shape)
    add_stages(program, load_backbone().pruned(), heads, Fusion(UNITS, fuse, np.array(dampings)))
    driver = open_driver(program)
    driver.load("tile", tiles[0].reshape(96, -1)), driver.load("mask", mask)
    driver.run()
    for stage in range(4):
        found = driver.backend.read(f"map{stage + 1}")
        expected = np.mean(own_maps[: stage + 1], axis=0) if fuse else own_maps[stage]
        assert found.max() == pytest.approx(expected.max(), rel=3e-3)
        np.testing.assert_allclose(found, expected, rtol=1e-2)  # The bases are rounded to 8 bits.


def test_pruning_changes_no_feature_of_any_picture():
    whole = load_backbone()
    assert len(whole.pruned().layers["stem"].kernel) == 24
    tile = np.random.default_rng(0).choice(np.uint8([0, 255]), (1, 96, 160, 3))
    expected, found = (compiled_many(each.taps, (96, 3 * 160))(tile) for each in (whole, whole.pruned()))
    for tap in range(4):
        np.testing.assert_allclose(found[tap], expected[tap], atol=2e-4)


def test_graphs_are_valid_portable_and_run_no_layer_twice(model):
    graphs = [onnx.load_from_string(model.cascade.program.graphs[f"stage{number}"]) for number in range(1, 5)]
    for graph in graphs:
        onnx.checker.check_model(graph, full_check=True)
        assert (graph.ir_version, graph.opset_import[0].version) == (7, 13)
    # The stem, two layers in block 0, three in each of blocks 1 to 12, and two in block 13. Each stage projects.
    assert [sum(node.op_type == "Conv" for node in graph.graph.node) for graph in graphs] == [16, 13, 10, 6]
