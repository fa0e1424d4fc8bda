import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import meshgp as mg
from meshgp.support.archive import write_archive


@pytest.mark.parametrize("is_vector", [False, True])
def test_round_trip(study, tmp_path, is_vector):
    emulator = study.emulator
    if is_vector:
        emulator = mg.emulate(study.params, study.simulate_vectors(study.params), study.mesh, warp=False)
    emulator.save(tmp_path / "emulator.meshgp")
    sites = study.mesh.at([40, 80])
    expected = emulator.at(sites).predict(study.new_params)
    for copy in (mg.load(tmp_path / "emulator.meshgp"), pickle.loads(pickle.dumps(emulator))):
        actual = copy.at(sites).predict(study.new_params)
        assert_allclose(actual.mean, expected.mean, atol=1e-7)
        assert_allclose(actual.sd, expected.sd, rtol=1e-4)
        assert_array_equal(copy.params, study.params)
        assert copy.lines is None


def test_source_lines_are_saved(study, tmp_path):
    study.emulator.with_lines(range(2, 32)).save(tmp_path / "emulator.meshgp")
    assert_array_equal(mg.load(tmp_path / "emulator.meshgp").lines, np.arange(2, 32))
    with pytest.raises(mg.InputError, match="entry for each run"):
        study.emulator.with_lines([2, 3])


def test_mesh_with_object_strings_is_saved(study, tmp_path):
    names = np.array(["wall"] * study.mesh.size, object)
    mesh = mg.Mesh(study.mesh.vertices, study.mesh.cells, point_data={"region": names})
    replace(study.emulator, domain=mesh).save(tmp_path / "emulator.meshgp")
    assert_array_equal(mg.load(tmp_path / "emulator.meshgp").domain.point_data["region"], names)


def generate_edits(state):
    """Yield copies of `state` with one entry removed or replaced. Domains and posteriors count as entries."""
    for key, value in state.items():
        yield {name: item for name, item in state.items() if name != key}
        replacements = [None, "text", -1, [], {}]
        if isinstance(value, np.ndarray):
            replacements += [value[None], np.full(value.shape, np.inf), np.full(value.shape, "x")]
        if isinstance(value, list | tuple) or np.ndim(value):
            replacements.append(value[1:])
        if isinstance(value, dict) and key != "domain":
            replacements.extend(generate_edits(value))
        for replacement in replacements:
            yield state | {key: replacement}


@pytest.mark.parametrize(
    ("key", "value"), [("kernel", "text"), ("extra_variance", None), ("many_fields", None)]
)
def test_edited_group_is_refused(study, tmp_path, key, value):
    state = study.emulator.state()
    state["weights"]["groups"][0][key] = value
    write_archive(tmp_path / "edited.meshgp", "emulator", state)
    with pytest.raises(mg.InputError, match="damaged"):
        mg.load(tmp_path / "edited.meshgp")


def test_edited_file_is_refused_or_predicts_the_same(tmp_path):
    params = np.random.default_rng(0).random((8, 2))
    path_graph = mg.Graph(np.eye(4, k=1) + np.eye(4, k=-1))
    emulator = mg.emulate(
        params, np.sin(params @ np.arange(8.0).reshape(2, 4)), path_graph, modes=2, warp=False
    )
    expected = emulator.predict([0.5, 0.5])
    refused_count = 0
    for state in generate_edits(emulator.state()):
        write_archive(tmp_path / "edited.meshgp", "emulator", state)
        try:
            loaded = mg.load(tmp_path / "edited.meshgp")
        except mg.InputError:
            refused_count += 1
            continue
        actual = loaded.predict([0.5, 0.5])
        assert_allclose([actual.mean, actual.sd], [expected.mean, expected.sd], atol=1e-8)
    assert refused_count > 100
