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
from ptav_ros.verifiers import make_verifier
from ptav_ros.verifiers.picking import pick

torch = pytest.importorskip("torch", reason="these tests compare the networks with torch's")
transformers = pytest.importorskip("transformers", reason="these tests compare the networks with transformers'")
from aten_recorder import record_on_the_cpu  # noqa: E402

from ptav_ros.networks import devices  # noqa: E402
from ptav_ros.networks.cpu import CpuEngine  # noqa: E402
from ptav_ros.networks.dinov2 import Dinov2  # noqa: E402
from ptav_ros.networks.gpu import GpuEngine  # noqa: E402
from ptav_ros.networks.hub import pretrained  # noqa: E402
from ptav_ros.networks.interfaces import MAX_MEMORIES  # noqa: E402
from ptav_ros.networks.segmenter import Sam2  # noqa: E402
from ptav_ros.networks.weights import load_backbone, open_backbone, save_backbone  # noqa: E402

torch.set_num_threads(1)


@pytest.fixture(scope="module")
def exact(models):
    return Sam2(CpuEngine(int8=False), pretrained("sam2"))


@pytest.fixture(scope="module")
def int8(models):
    return Sam2(CpuEngine(), pretrained("sam2"))


def run(pipeline, shots):
    return [row.estimate for row in pipeline.run((Frame(shot.image) for shot in shots), shots[0].box, 10, 0.1)]


def is_on(estimate, shot):
    return estimate.state == State.TRACKING and estimate.box.iou(shot.box) > 0.5


def normalised(pixels):
    rgb = (pixels[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(rgb, dtype=torch.float32).permute(2, 0, 1)[None]


def best_mask(masks):
    return masks.logits[masks.qualities.argmax()] > 0


def follow_a_person(segmenter, spans=None, side=224, memories=2, mask=None):
    first, second = person_at(0), person_at(0.2)
    region = first.box.resized(2 * first.box.h, 2 * first.box.h)
    windows = [Frame(shot.image).window(region, (side, side)) for shot in (first, second)]
    features = segmenter.encode(windows[0].pixels)
    prompted = segmenter.prompt_box(features, windows[0].inward(first.box))
    if mask is None:
        mask = (np.kron(prompted.logits[0], np.ones((4, 4))) > 0).astype(np.float32)
    memory = segmenter.remember(features, mask, prompted.tokens[0])
    followed = segmenter.follow(segmenter.encode(windows[1].pixels, spans), [memory] * memories)
    return windows, prompted, mask, memory, followed


@pytest.mark.parametrize("height", [0.35, 0.7])
def test_a_click_picks_the_whole_object(int8, height):
    shot = scene.shot(130)
    frame = Frame(shot.image)
    picked = pick(int8, frame.window(frame.bounds, (640, 480)), shot.box.cx - 6, shot.box.y + height * shot.box.h)
    assert picked.iou(shot.box) > 0.7


def test_sam_gives_what_the_librarys_does(models, exact):
    from transformers import Sam2VideoConfig, Sam2VideoModel

    windows, prompted, mask, _, ours = follow_a_person(exact)
    config = Sam2VideoConfig.from_pretrained(models[0])
    config.image_size = config.prompt_encoder_config.image_size = 224
    config.memory_attention_rope_feat_sizes, config.vision_config.backbone_feature_sizes = (
        [14, 14],
        [[56, 56], [28, 28], [14, 14]],
    )
    model = Sam2VideoModel.from_pretrained(models[0], config=config).eval()
    # The encoder takes the window for the middle of an image of the usual 1024 pixels, with its own attention windows.
    trunk = model.vision_encoder.backbone
    usual = torch.nn.functional.interpolate(trunk.pos_embed, size=(256, 256), mode="bicubic")
    trunk.pos_embed.data = usual[..., 100:156, 100:156].detach()
    with torch.no_grad():
        first, second = (model.get_image_features(normalised(window.pixels), return_dict=True) for window in windows)
        fine, middle, coarse = (
            x.permute(1, 2, 0).unflatten(2, (n, n)) for x, n in zip(second.fpn_hidden_states, (56, 28, 14), strict=True)
        )
        pixels = first.fpn_hidden_states[-1].permute(1, 2, 0).unflatten(2, (14, 14))
        values, places = (
            x.flatten(2).permute(2, 0, 1)
            for x in model.memory_encoder(pixels, torch.tensor(20 * mask - 10)[None, None])
        )
        pointers, ages = model._process_object_pointers(
            [15, 1], [model.object_pointer_proj(torch.tensor(prompted.tokens[:1]))] * 2, 16, 1, 256, "cpu"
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
        levels = zip(first.fpn_hidden_states, (56, 28, 14), (0, 0, model.no_memory_embedding), strict=True)
        # A prompt takes the window for the middle of an image of the usual 1024 pixels.
        corners = windows[0].inward(person_at(0).box).shifted(400, 400)
        model.prompt_encoder.input_image_size, model.prompt_encoder.image_embedding_size = 1024, (64, 64)
        middle_codes = model.get_image_wide_positional_embeddings()[..., 25:39, 25:39]
        model.prompt_encoder.image_embedding_size = (14, 14)
        model.get_image_wide_positional_embeddings = lambda: middle_codes
        boxed = model._single_frame_forward(
            image_embeddings=[(x + shift).permute(1, 2, 0).unflatten(2, (n, n)) for x, n, shift in levels],
            input_boxes=torch.tensor([[[corners.x, corners.y, corners.right, corners.bottom]]]),
        )
    assert prompted.qualities == pytest.approx(boxed.iou_scores.numpy().ravel(), abs=0.002)
    assert ours.presence == pytest.approx(float(theirs.object_score_logits), abs=0.02)
    assert ours.logits[ours.qualities.argmax()] == pytest.approx(theirs.pred_masks.numpy().reshape(56, 56), abs=0.05)


def test_a_central_crop_finds_the_mask_that_the_whole_window_does(exact):
    whole, crop = (best_mask(follow_a_person(exact, spans)[-1]) for spans in (None, (160, 96)))
    assert (whole & crop).sum() > 0.85 * (whole | crop).sum() > 0


def test_a_larger_window_finds_the_same_person(models):
    larger = Sam2(CpuEngine(), pretrained("sam2"), side=320)
    windows, *_, masks = follow_a_person(larger, (larger.spans[-2], larger.spans[0]), side=320)
    rows, columns = np.nonzero(best_mask(masks))
    found = Box(4 * columns.min(), 4 * rows.min(), 4 * np.ptp(columns) + 4, 4 * np.ptp(rows) + 4)
    assert windows[1].outward(found).iou(person_at(0.2).box) > 0.7


def test_dinov2_gives_what_the_librarys_does_on_each_engine(models):
    pixels = person_at(0).image[:112, 100:240]
    library = transformers.Dinov2Model.from_pretrained(models[1], num_hidden_layers=9)
    with torch.no_grad():
        theirs = torch.nn.functional.normalize(library(normalised(pixels)).last_hidden_state[0, 1:], dim=-1)
    theirs = theirs.view(8, 10, -1).numpy()
    assert np.allclose(Dinov2(CpuEngine(int8=False), pretrained("dinov2")).embed(pixels), theirs, atol=1e-4)
    assert np.allclose(open_backbone("dinov2").describe(pixels), theirs, atol=1e-4)
    assert (Dinov2(CpuEngine(), pretrained("dinov2")).embed(pixels) * theirs).sum(-1).mean() > 0.99


def test_int8_agrees_with_float32(exact, int8):
    a, b = (follow_a_person(segmenter)[-1].logits > 0 for segmenter in (exact, int8))
    assert (a != b).mean() < 0.005


def test_the_gpus_graphs_replay_in_float16_what_the_cpu_computes(exact, monkeypatch):
    record_on_the_cpu(monkeypatch)
    engine = GpuEngine("cpu")
    segmenter, embedder = Sam2(engine, pretrained("sam2"), side=96), Dinov2(engine, pretrained("dinov2"))
    segmenter.warm_up()
    embedder.warm_up(56, 42)
    recorded = [len(network.recordings) for network in engine.networks]
    for count in (1, MAX_MEMORIES):
        *_, mask, _, theirs = follow_a_person(exact, side=96, memories=count)
        ours = follow_a_person(segmenter, side=96, memories=count, mask=mask)[-1]
        assert ours.presence == pytest.approx(theirs.presence, abs=0.1)
        assert ((ours.logits > 0) != (theirs.logits > 0)).mean() < 0.005
    pixels, reference = person_at(0).image[90:146, 140:182], open_backbone("dinov2")
    assert (embedder.embed(pixels) * reference.describe(pixels).numpy()).sum(-1).min() > 0.999
    assert not any(network.unrecorded_runs for network in engine.networks)
    # A shape that the warm-up missed still works, and is not recorded while tracking.
    assert (embedder.embed(pixels[:28]) * reference.describe(pixels[:28]).numpy()).sum(-1).min() > 0.999
    assert [len(network.recordings) for network in engine.networks] == recorded


def test_the_warm_up_runs_every_shape_that_tracking_and_a_click_do(models, monkeypatch):
    """On the CPU's engine, made to take the GPU's choices, since float16 on a CPU is too slow for whole runs."""
    shapes = set()

    class Watched(CpuEngine):
        is_slow = False

        def compile(self, network, inputs):
            compiled = super().compile(network, inputs)

            def watched(*tensors):
                shapes.add((type(network).__name__, *(x.shape for x in tensors)))
                return compiled(*tensors)

            return watched

        def warm_up(self, rehearse):
            rehearse()

    monkeypatch.setattr(devices, "cpu_engine", Watched)
    pipeline = Pipeline(make_config({"device": "cpu"}))
    rehearsed = set(shapes)
    shapes.clear()
    shots = [person_at(1, [(scene.LOOK_ALIKE, 5.0, -1)])] * 16 + [person_at(50)] * 6 + [person_at(1)] * 4
    run(pipeline, shots)
    frame = Frame(shots[0].image)
    pipeline.verifier.pick(frame.window(frame.bounds, (320, 240)), shots[0].box.cx, shots[0].box.cy)
    assert shapes <= rehearsed
    assert sum(name == "MemoryAttention" for name, *_ in shapes) > 1


def test_a_larger_window_tracks(models):
    shots = [person_at(0.02 * number) for number in range(5)]
    assert is_on(run(Pipeline(make_config({"verifier": "sam2", "verifier_window": 320})), shots)[-1], shots[-1])


@pytest.mark.parametrize(
    "touch", [lambda x: x * float(x.sum()), lambda x: x[x > 0], lambda x: x.cpu(), lambda x: x + torch.tensor([1.0])]
)
def test_the_recorder_refuses_a_network_that_touches_the_host(monkeypatch, touch):
    record_on_the_cpu(monkeypatch)
    engine = GpuEngine("cpu")
    network = engine.compile(lambda _, x: (touch(x),), [np.float32])
    with pytest.raises(RuntimeError, match="cannot be recorded"):
        engine.warm_up(lambda: network(torch.ones(3)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_tracks_as_the_cpu_does(models):
    shots = [scene.shot(number) for number in range(0, 135, 3)]
    on_cpu, on_gpu = (run(Pipeline(make_config({"device": device})), shots) for device in ("cpu", "cuda"))
    assert all(on_cpu[i].box.iou(on_gpu[i].box) > 0.7 for i in (*range(12), -1))


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="CUDA devices"):
        make_verifier(make_config({"device": "cuda:99"}))


def test_auto_takes_the_cpu_with_a_warning_when_the_gpu_fails_its_warm_up(monkeypatch):
    def load(engine):
        if engine.device != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")
        return engine

    monkeypatch.setattr(devices, "has_gpu_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    warnings = []
    assert devices.load_on("auto", 1, load, warnings.append).device == "cpu"
    assert [warning.endswith("no kernel image is available") for warning in warnings] == [True]
    with pytest.raises(InputError, match="no kernel image"):
        devices.load_on("cuda", 1, load, warnings.append)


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
        "    from ptav_ros.networks import cpu, dinov2, hub; dinov2.Dinov2(cpu.CpuEngine(), hub.pretrained('dinov2'))"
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
    before, after = open_backbone("alexnet", str(alexnet)), open_backbone("dinov2", str(out))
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
    out.write_text("not ours")
    assert main(list(map(str, words))) == 2
    assert out.read_text() == "not ours"


@pytest.mark.parametrize("name", ["dinov2", "vgg16"])
def test_a_tuned_backbone_opens_as_it_was_saved(models, tmp_path, name):
    if name == "vgg16" and not (models[0].parents[2] / "models--timm--vgg16.tv_in1k").exists():
        pytest.skip("VGG16 is 550 MB: `ptav models vgg16` enables this test")
    backbone, pixels = open_backbone(name, ""), person_at(0).image[:112, 100:212]
    original = backbone.describe(pixels)
    for parameter in backbone.tuned_parameters().values():
        parameter.data *= 0.8
    save_backbone(backbone, tmp_path / "w.safetensors")
    reopened = open_backbone("alexnet", str(tmp_path / "w.safetensors")).describe(pixels)
    assert torch.equal(reopened, backbone.describe(pixels))
    assert not torch.equal(reopened, original)
    frozen = load_backbone(name, str(tmp_path / "w.safetensors"), CpuEngine(int8=False))
    assert torch.allclose(frozen.describe(pixels), reopened, atol=1e-4)


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"features.0.weight": Trap()}, tmp_path / "w.pth")
    with pytest.raises(InputError, match="plain tensors"):
        open_backbone("alexnet", str(tmp_path / "w.pth"))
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
    backbone = open_backbone("dinov2", path)
    assert backbone.thresholds == (0.7, 0.2, 0.4)
    assert all((backbone.state_dict()[name] == 0.5).all() for name in shapes)
    save_file(state, path, metadata | {"ptav_ros_version": "2"})
    with pytest.raises(InputError, match="newer"):
        open_backbone("dinov2", path)
