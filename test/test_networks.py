import os
import subprocess
import sys

import numpy as np
import pytest
from footage import person_at, write_sequence

from ptav_ros.box import Box
from ptav_ros.cli.main import main
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import State
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import make_config
from ptav_ros.simulation import scene

torch = pytest.importorskip("torch", reason="the verifiers need torch")
pytest.importorskip("transformers", reason="the verifiers need transformers")
from ptav_ros.networks import segmenter  # noqa: E402
from ptav_ros.networks.runtime import Runtime  # noqa: E402
from ptav_ros.networks.weights import load_backbone, open_backbone, save_backbone  # noqa: E402

CPU = Runtime(torch.device("cpu"), torch.float32)


@pytest.fixture(scope="module")
def fusion(models):
    return Pipeline()


def run(pipeline, shots, delay=0.1):
    """The estimates at 10 frames a second."""
    return [row.estimate for row in pipeline.run((Frame(shot.image) for shot in shots), shots[0].box, 10, delay)]


def is_on(estimate, shot):
    return estimate.state == State.TRACKING and estimate.box.iou(shot.box) > 0.5


@pytest.mark.parametrize("height", [0.35, 0.7])
def test_a_click_picks_the_whole_object(fusion, height):
    shot = scene.shot(130)
    frame = Frame(shot.image)
    picked = fusion.verifier.pick(
        frame.window(frame.bounds, (640, 480)), shot.box.cx - 6, shot.box.y + height * shot.box.h
    )
    assert picked.iou(shot.box) > 0.7


def follow_a_person(runtime, spans=None):
    ours, first, second = segmenter.Sam2(runtime), person_at(0), person_at(0.2)
    windows = [
        Frame(shot.image).window(first.box.resized(2 * first.box.h, 2 * first.box.h), (224, 224))
        for shot in (first, second)
    ]
    features = ours.encode(windows[0].pixels)
    prompted = ours.prompt_box(features, windows[0].inward(first.box))
    mask = (np.kron(prompted.logits[0], np.ones((4, 4))) > 0).astype(np.float32)
    memory = ours.remember(features, mask, prompted.tokens[0])
    return windows, mask, memory, ours.follow(ours.encode(windows[1].pixels, spans), [memory, memory])


def test_our_memory_attention_gives_what_the_librarys_does(models):
    from transformers import Sam2VideoConfig, Sam2VideoModel

    windows, mask, memory, ours = follow_a_person(CPU)
    config = Sam2VideoConfig.from_pretrained(models[0])
    config.image_size = config.prompt_encoder_config.image_size = 224
    config.memory_attention_rope_feat_sizes, config.vision_config.backbone_feature_sizes = (
        [14, 14],
        [[56, 56], [28, 28], [14, 14]],
    )
    model = Sam2VideoModel.from_pretrained(models[0], config=config).eval()
    with torch.no_grad():
        first, second = (model.get_image_features(CPU.image(window.pixels), return_dict=True) for window in windows)
        fine, middle, coarse = (
            x.permute(1, 2, 0).unflatten(2, (n, n)) for x, n in zip(second.fpn_hidden_states, (56, 28, 14), strict=True)
        )
        pixels = first.fpn_hidden_states[-1].permute(1, 2, 0).unflatten(2, (14, 14))
        values, places = (
            x.flatten(2).permute(2, 0, 1)
            for x in model.memory_encoder(pixels, torch.tensor(20 * mask - 10)[None, None])
        )
        pointers, ages = model._process_object_pointers(
            [15, 1], [memory.values[-4:].view(1, -1)] * 2, 16, 1, 256, "cpu"
        )
        codes = model.memory_temporal_positional_encoding
        conditioned = model.memory_attention(
            second.fpn_hidden_states[-1],
            torch.cat([values, values, pointers]),
            second.fpn_position_encoding[-1],
            torch.cat([places + codes[-1], places + codes[0], ages]),
            len(pointers),
        )
        theirs = model._single_frame_forward(
            image_embeddings=[fine, middle, conditioned.squeeze(1).transpose(1, 2).view_as(coarse)]
        )
    assert ours.presence == pytest.approx(float(theirs.object_score_logits), abs=0.02)
    assert ours.logits[ours.qualities.argmax()] == pytest.approx(theirs.pred_masks.numpy().reshape(56, 56), abs=0.05)


def test_a_glance_at_the_middle_finds_the_mask_that_the_whole_window_does(models):
    whole, glance = (follow_a_person(CPU, spans)[-1] for spans in (None, (160, 96)))
    a, b = (masks.logits[masks.qualities.argmax()] > 0 for masks in (whole, glance))
    assert (a & b).sum() > 0.85 * (a | b).sum() > 0


def test_the_frozen_dinov2_gives_what_the_librarys_does(models):
    pixels = person_at(0).image[:112, 100:240]
    frozen, original = load_backbone("dinov2", CPU), open_backbone("dinov2", "", CPU)
    assert torch.allclose(frozen.describe(pixels), original.describe(pixels), atol=1e-4)


def test_no_network_touches_the_host_which_a_cuda_graph_could_not_record(models, monkeypatch):
    """On the meta device, reading a value fails. Making a tensor of one is caught here."""

    def guarded(network):
        def run(*inputs):
            with monkeypatch.context() as patch:
                for name in ("tensor", "as_tensor", "from_numpy"):
                    patch.delattr(torch, name)
                recorded.append(network(*inputs))
            return recorded[-1]

        return run

    class Meta(Runtime):
        replayed = staticmethod(guarded)

    recorded, runtime, pixels = [], Meta(torch.device("meta"), torch.float16), person_at(0).image[:224, :224]
    ours, backbone = segmenter.Sam2(runtime), load_backbone("dinov2", runtime)
    monkeypatch.setattr(ours, "_masks", lambda features, *rest: ours._decode(*features[:2], *rest)[2])
    features = ours.encode(pixels)
    memory = ours.remember(features, np.ones((224, 224), np.float32), ours.prompt_box(features, Box(9, 9, 50, 50))[0])
    assert ours.follow(features, [memory, memory]).shape == (3, 256)
    assert backbone.describe(pixels).shape == (16, 16, 384)
    assert len(recorded) == 6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_tracks_as_the_cpu_does(models):
    shots = [scene.shot(number) for number in range(0, 135, 3)]
    on_cpu, on_gpu = (run(Pipeline(make_config({"device": device})), shots) for device in ("cpu", "cuda"))
    assert all(on_cpu[i].box.iou(on_gpu[i].box) > 0.7 for i in (*range(12), -1))


@pytest.mark.parametrize("device", ["cpu", "cpu without VNNI", "cuda"])
def test_the_fast_precision_agrees_with_float32_on_the_cpu(models, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    other = Runtime.choose(device.split()[0])
    if "VNNI" in device:
        other = Runtime(other.device, torch.float32, min(other.integer_bits, 7))
    (windows, *_, exact), fast = follow_a_person(CPU), follow_a_person(other)[-1]
    assert ((exact.logits > 0) != (fast.logits > 0)).mean() < 0.005
    a, b = (load_backbone("dinov2", runtime).describe(windows[0].pixels).cpu() for runtime in (CPU, other))
    assert (a * b).sum(-1).mean() > (0.98 if other.integer_bits == 7 else 0.99)


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="CUDA devices"):
        Runtime.choose("cuda:99")


@pytest.mark.parametrize(("cache", "expected"), [("full", "ready"), ("empty", "ptav models"), ("truncated", "damaged")])
def test_with_no_network_a_cache_works_or_names_the_fix(models, tmp_path, cache, expected):
    folder = tmp_path / models[1].relative_to(models[1].parents[2])
    if cache != "empty":
        folder.mkdir(parents=True)
        for file in ("config.json", "model.safetensors"):
            (folder / file).write_bytes((models[1] / file).read_bytes()[: None if cache == "full" else 5000])
    # The hook fails the run on any attempt to connect; an empty cache has to try, so it is told that it is offline.
    code = (
        "import os, sys; sys.addaudithook(lambda event, _: event.startswith('socket.getaddr') and os._exit(9))\n"
        "from ptav_ros.cli.main import main\n"
        "if not main(['models', 'dinov2']):\n"
        "    import ptav_ros.networks.backbones; ptav_ros.networks.backbones.Dinov2(None)"
    )
    environment = {**os.environ, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": str(int(cache == "empty"))}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert expected in result.stdout + result.stderr


@pytest.fixture
def alexnet(tmp_path):
    """Seeded random weights in torchvision's layout."""
    torch.manual_seed(0)
    shapes = {0: (64, 3, 11, 11), 3: (192, 64, 5, 5), 6: (384, 192, 3, 3), 8: (256, 384, 3, 3), 10: (256, 256, 3, 3)}
    state = {"classifier.6.bias": torch.zeros(1000)}
    for index, shape in shapes.items():
        state[f"features.{index}.weight"] = torch.nn.init.kaiming_normal_(torch.empty(shape))
        state[f"features.{index}.bias"] = torch.zeros(shape[0])
    torch.save(state, tmp_path / "alexnet.pth")
    return tmp_path / "alexnet.pth"


def test_training_changes_the_later_layers_and_gives_a_file_that_verifies(tmp_path, alexnet):
    for name in "ab":
        write_sequence(tmp_path / "set" / name, 6)
    out = tmp_path / "trained.safetensors"
    words = (
        "train",
        tmp_path / "set",
        "--backbone",
        "alexnet",
        "--weights",
        alexnet,
        "--attention",
        "--steps",
        5,
        "--out",
        out,
    )
    assert main(list(map(str, words))) == 0
    before, after = open_backbone("alexnet", str(alexnet), CPU), open_backbone("dinov2", str(out), CPU)
    assert [torch.equal(before.layers[i].weight, after.layers[i].weight) for i in (0, 3, 6, 10)] == [
        True,
        True,
        False,
        False,
    ]
    assert after.attention.out.weight.any()
    assert after.thresholds != before.thresholds
    shots = [person_at(0)] * 12
    assert is_on(run(Pipeline(make_config({"verifier": "siamese", "siamese.weights": out})), shots)[-1], shots[0])
    assert main(list(map(str, words))) == 2


@pytest.mark.parametrize("name", ["dinov2", "vgg16"])
def test_a_tuned_backbone_opens_as_it_was_saved(models, tmp_path, name):
    if name == "vgg16" and not (models[0].parents[2] / "models--timm--vgg16.tv_in1k").exists():
        pytest.skip("VGG16 is 550 MB: `ptav models vgg16` enables this test")
    backbone, pixels = open_backbone(name, "", CPU), person_at(0).image[:112, 100:212]
    original = backbone.describe(pixels)
    for parameter in backbone.tuned_parameters().values():
        parameter.data *= 0.8
    save_backbone(backbone, tmp_path / "w.safetensors")
    reopened = open_backbone("alexnet", str(tmp_path / "w.safetensors"), CPU).describe(pixels)
    assert torch.equal(reopened, backbone.describe(pixels))
    assert not torch.equal(reopened, original)


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"features.0.weight": Trap()}, tmp_path / "w.pth")
    with pytest.raises(InputError, match="plain tensors"):
        open_backbone("alexnet", str(tmp_path / "w.pth"), CPU)
    assert not (tmp_path / "ran").exists()


def test_version_1_of_trained_weights_still_opens(models, tmp_path):
    from safetensors.torch import save_file

    layer = {"fc1.weight": (1536, 384), "fc1.bias": (1536,), "fc2.weight": (384, 1536), "fc2.bias": (384,)}
    shapes = {f"model.encoder.layer.{i}.mlp.{name}": shape for i in (7, 8) for name, shape in layer.items()}
    shapes |= {
        "attention.hidden.weight": (32, 384, 3, 3),
        "attention.hidden.bias": (32,),
        "attention.out.weight": (1, 32, 1, 1),
        "attention.out.bias": (1,),
    }
    metadata = {
        "ptav_ros_version": "1",
        "backbone": "dinov2",
        "thresholds": '{"collect": 0.7, "verify": 0.2, "detect": 0.4}',
    }
    state, path = {name: torch.full(shape, 0.5) for name, shape in shapes.items()}, str(tmp_path / "w.safetensors")
    save_file(state, path, metadata)
    backbone = open_backbone("dinov2", path, CPU)
    assert backbone.thresholds == (0.7, 0.2, 0.4)
    assert all((backbone.state_dict()[name] == 0.5).all() for name in shapes)
    save_file(state, path, metadata | {"ptav_ros_version": "2"})
    with pytest.raises(InputError, match="newer"):
        open_backbone("dinov2", path, CPU)
