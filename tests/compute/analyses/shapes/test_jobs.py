"""The audit as jobs: what is computed, what is reused, and what is refused."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from alignbase.compute import models as encoders
from alignbase.compute.render import render_views
from alignbase.compute.sources import objects
from alignbase.compute.sources.joint_embeddings import buckets
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.meshes.mesh_files import read_mesh
from alignbase.ingest.study.model_settings import ModelSettings
from alignbase.ingest.tables.vocabulary import read_vocabulary
from tests.compute.analyses.shapes.planted import PlantedWorld, write_precomputed
from tests.ingest.meshes.shapes import chair, obj, off, write, write_chairs

MESHES = 'meshes = "meshes"\nimage_size = 32\nvocabulary = "pairs.csv"\n'


@pytest.fixture
def models(checkpoint):
    return lambda *names: "".join(f"[models.{name}]\nid = '{checkpoint(name)}'\n" for name in names)


@pytest.fixture
def chairs(tmp_path):
    write_chairs(tmp_path / "meshes/chair", 18)
    pairs = "positive,negative,tier\ncosy,stark,\ntall,short,geometric\nloud,quiet,irrelevant\n"
    (tmp_path / "pairs.csv").write_text(pairs)
    return tmp_path / "meshes/chair"


def results(tables):
    return tables["audit_convergence"].drop("job_key").rows()


def test_projections_equal_a_pass_from_the_mesh_file(audit, chairs, models, checkpoint, tmp_path):
    _, tables = audit(MESHES + models("clip", "siglip"))
    rows = (
        tables["audit_projections"]
        .filter(encoder="siglip", axis="cosy-stark")
        .select("object", "score")
        .rows()
    )
    assert len(rows) == 18
    with encoders.load(
        encoders.resolve_model(ModelSettings(id=str(checkpoint("siglip"))), tmp_path, seed=0)
    ) as encoder:
        unit = lambda vectors: vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)  # noqa: E731
        cosy, stark = unit(encoder.embed_texts(["cosy", "stark"]))
        for name, score in rows:
            pictures = [
                Image.fromarray(view).convert("RGB")
                for view in render_views(read_mesh(chairs / f"{name}.obj"), 32)
            ]
            assert score == pytest.approx(
                unit(unit(encoder.embed_images(pictures)).mean(axis=0)) @ unit(cosy - stark), abs=1e-5
            )


def test_only_what_changed_is_computed(audit, chairs, models, tmp_path, monkeypatch):
    two = MESHES + models("clip", "siglip")
    context, first = audit(two)
    assert context.scheduler.computed["render"] == 18
    assert context.scheduler.computed["embed views"] == 2 * 18

    with monkeypatch.context() as patch:
        patch.delattr(encoders, "load")
        context, again = audit(two)
        assert not context.scheduler.computed and results(again) == results(first)
        (chairs / "0.obj").rename(chairs / "renamed.obj")
        context, renamed = audit(two)
        assert context.scheduler.computed == {"audit": 1}
        scores = [
            t["audit_projections"].filter(object=name)["score"].to_list()
            for t, name in ((first, "0"), (renamed, "renamed"))
        ]
        assert scores[0] == pytest.approx(scores[1]) and len(scores[0]) == 4

    with (tmp_path / "pairs.csv").open("a") as pairs:
        pairs.write("playful,stern,\n")
    assert audit(two)[0].scheduler.computed == {"embed texts": 2, "audit": 1}
    three = two + models("flava")
    assert audit(three)[0].scheduler.computed == {"embed texts": 2, "embed views": 18, "audit": 1}
    write(chairs / "new.obj", obj(*chair()))
    assert audit(three)[0].scheduler.computed == {"render": 1, "embed views": 3, "audit": 1}
    assert audit("objects_per_category = 12\n" + three)[0].scheduler.computed == {"audit": 1}
    assert audit('up = "+z"\n' + two)[0].scheduler.computed["render"] == 19


def test_one_more_hash_changes_one_bucket():
    hashes = [hash_value(number) for number in range(501)]
    before, after = buckets(hashes[:500], 16), buckets(hashes, 16)
    assert sorted(value for bucket in after for value in bucket) == sorted(hashes)
    assert max(map(len, after)) <= 16
    assert sum(bucket not in after for bucket in before) == 1


def test_all_unreadable_meshes_are_listed_before_any_encoding_or_else_left_on_record(
    audit, chairs, models, monkeypatch
):
    write(chairs / "points.obj", b"v 0 0 0\n")
    write(chairs / "cut.off", b"OFF\n9 9 0\n")
    write(chairs / "other.fbx", b"x")
    (chairs / "gone.obj").symlink_to("nowhere")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="4 of 22 objects") as error:
        patch.delattr(encoders, "resolve_model")
        audit(MESHES + models("clip", "siglip"))
    for line in (
        "points.obj: it has points",
        "cut.off: it is shorter",
        "other.fbx: .fbx",
        "gone.obj: No such",
        "skip_unreadable",
    ):
        assert line in str(error.value)

    for name, writer in (("twin a.obj", obj), ("twin b.off", off)):
        write(chairs / name, writer(*chair()))
    _, tables = audit("skip_unreadable = true\n" + MESHES + models("clip", "siglip"))
    left_out = tables["audit_objects"].drop_nulls("reason")
    assert dict(left_out.select("object", "status").rows()) == {
        **dict.fromkeys(["points", "cut", "other", "gone"], "unreadable"),
        "twin b": "duplicate",
    }
    assert not left_out["reason"].str.contains(str(chairs), literal=True).any()
    assert set(tables["audit_convergence"]["objects"]) == {19}


def test_a_mesh_edited_during_the_run_is_not_cached_under_its_old_bytes(audit, chairs, models, monkeypatch):
    monkeypatch.setattr(objects, "read_mesh", lambda path: read_mesh(write(path, obj(*chair()))))
    with pytest.raises(InputError, match="changed while the study ran"):
        audit(MESHES + models("clip"))


def test_ready_made_views_and_a_shapenet_root_give_the_same_results(audit, chairs, models, tmp_path):
    context, from_meshes = audit(MESHES + models("clip", "siglip"))
    for name, artifact in from_meshes["audit_objects"].select("object", "views").rows():
        for view, png in context.scheduler.workspace.store.read(artifact).rows():
            assert Image.open(io.BytesIO(png)).size == (32, 32)
            write(tmp_path / f"views/chair/{name}/{view}.png", png)
        mesh = read_mesh(chairs / f"{name}.obj")
        turned = obj(mesh.vertices * (-1, 1, -1), [*mesh.faces, *mesh.faces[:, ::-1]])
        write(tmp_path / f"ShapeNet/03001627/{name}/models/model_normalized.obj", turned)
    shutil.rmtree(chairs)
    _, from_views = audit('views = "views"\nvocabulary = "pairs.csv"\n' + models("clip", "siglip"))
    assert results(from_views) == results(from_meshes)
    _, from_shapenet = audit(
        MESHES.replace('"meshes"', '"data:ShapeNet"') + models("clip", "siglip"), data=tmp_path
    )
    np.testing.assert_allclose(
        from_shapenet["audit_projections"]["score"], from_meshes["audit_projections"]["score"], atol=2e-3
    )

    write(tmp_path / "views/chair/3/2.png", b"not a picture")
    with pytest.raises(InputError, match=r"chair/3: view 2, in name order: .* not a picture"):
        audit('views = "views"\n' + models("clip"))


def test_a_modelnet_root_is_drawn_upright(audit, models, tmp_path):
    vertices, faces = chair()
    write(tmp_path / "meshes/chair/a.obj", obj(vertices, faces))
    write(tmp_path / "net/chair/train/chair_0001.off", off([(x, -z, y) for x, y, z in vertices], faces))
    upright, default, lying = (
        audit(f"image_size = 32\nmeshes = {text}\n{models('clip')}")[1]["audit_objects"]["views"].item()
        for text in ('"meshes"', '"net"', '"net"\nup = "+y"')
    )
    assert upright == default != lying


def test_a_model_that_cannot_take_part_is_named_and_the_rest_go_on(audit, chairs, models):
    context, tables = audit(MESHES + models("clip", "bert", "siglip"))
    assert list(context.models.gaps) == [("bert", None)]
    assert "contrastive" in context.models.failures["bert", None]
    assert tables["audit_encoders"]["encoder"].to_list() == ["clip", "siglip"]
    assert tables["audit_convergence"]["rho"].null_count() == 0


def test_a_dry_run_computes_nothing_and_only_limits_what_is_computed_now(audit, chairs, models, tmp_path):
    study = MESHES + models("clip", "siglip")
    context, _ = audit(study, dry_run=True)
    assert [task.label for task in context.scheduler.planned] == [
        "Rendering chair",
        "Running clip",
        "Running siglip",
    ]
    assert not (tmp_path / "warehouse.artifacts").exists()
    assert set(audit(study, only=["clip"])[1]["audit_convergence"]["reason"]) == {
        "too few encoders: 1, and agreement needs 2"
    }
    assert set(audit(study, only=["siglip"])[1]["audit_convergence"]["encoders"]) == {2}


@pytest.fixture
def precomputed(tmp_path):
    world = PlantedWorld(read_vocabulary(None, ["chair"]), {"A": 80, "B": 90})
    return write_precomputed(tmp_path, [world.category("chair", 18)])


def edit(path, change):
    with np.load(path) as stored:
        items, values = change(*stored.values())
    np.savez(path, items=items, values=values)


def test_precomputed_rows_are_matched_by_label(audit, precomputed, tmp_path):
    _, clean = audit(precomputed)
    assert clean["audit_convergence"].filter(tier="geometric")["rho"].min() > 0.3
    edit(tmp_path / "views1.npz", lambda items, views: (np.char.upper(items[::-1]), views[:, ::-1]))
    edit(tmp_path / "views0.npz", lambda items, views: (np.char.replace(items, "chair/", "03001627/"), views))
    edit(tmp_path / "texts1.npz", lambda items, texts: (np.char.title(items[::-1]), texts[::-1]))
    assert results(audit(precomputed)[1]) == results(clean)


def test_precomputed_and_real_encoders_share_an_audit(audit, precomputed, chairs, models, tmp_path):
    for number in (0, 1):
        edit(
            tmp_path / f"views{number}.npz",
            lambda items, views: (np.char.replace(items, "/chair ", "/"), views),
        )
    _, tables = audit('meshes = "meshes"\nimage_size = 32\n' + precomputed + models("clip"))
    assert set(tables["audit_convergence"].select("objects", "encoders").rows()) == {(18, 3)}


def test_missing_template_texts_cost_only_the_template_prompts(audit, precomputed, tmp_path):
    edit(
        tmp_path / "texts1.npz",
        lambda items, texts: (items[(bare := np.char.find(items, " ") < 0)], texts[bare]),
    )
    unscored = audit(precomputed)[1]["audit_convergence"].drop_nulls("reason")
    assert set(unscored["prompt"]) == {"template"}
    assert unscored.filter(axis="tall-short").select("rho", "reason").rows() == [
        (None, "B has no embedding of 'a tall chair'")
    ]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("views1", lambda items, views: (items[1:], views[:, 1:]), "model 'B' lack 'chair/chair 0'"),
        (
            "views1",
            lambda items, views: (np.char.replace(items, "/", "-"), views),
            "must read category/object",
        ),
        (
            "views1",
            lambda items, views: (items, views * (np.arange(8) != 3)[:, None, None]),
            "all-zero vector",
        ),
        (
            "texts1",
            lambda items, texts: (items[items != "tall"], texts[items != "tall"]),
            "model 'B' lack 'tall'",
        ),
        (
            "views1",
            lambda items, views: ([*items[:-1], "chairs/chair 0"], views),
            "would be the same object",
        ),
        ("texts1", lambda items, texts: (items, texts[:, 1:]), "have 89, 90 features"),
    ],
)
def test_faulty_precomputed_files_name_their_cause(audit, precomputed, tmp_path, file, change, message):
    edit(tmp_path / f"{file}.npz", change)
    with pytest.raises(InputError, match=message):
        audit(precomputed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[models.A]\nid = "CLIP"', "set `meshes` or `views`"),
        ('[models.A]\nembeddings = "a.npz"', "needs both `embeddings` and `text_embeddings`"),
        ('meshes = "m"\n[models.A]\nid = "CLIP"\nprompt = "a {text}"', "`prompt` has no effect"),
    ],
)
def test_a_study_that_cannot_be_audited(audit, text, message):
    with pytest.raises(InputError, match=message):
        audit(text)
