"""AMCL's alphas."""

import pytest
from exports import LIMITED, export, flat, merge, odometry, parameters, sensed, undetermined


def alphas(path):
    return {int(key[5:]): value for key, value in flat(path).items() if key.startswith('alpha')}


def test_good_odometry_gets_the_floor_and_only_an_omni_model_alpha5(tmp_path):
    floor = dict.fromkeys((1, 2, 3, 4), 0.02)
    assert alphas(export(tmp_path, sensed(odometry()), 'nav2')) == floor
    assert alphas(export(tmp_path, sensed(odometry(base='mecanum')), 'nav2'))[5] == 0.02
    mine = parameters('localiser', robot_model_type='nav2_amcl::OmniMotionModel')
    assert alphas(merge(tmp_path, sensed(odometry()), 'nav2', 'jazzy', mine)) == floor | {5: 0.02}


def test_each_alpha_covers_five_times_its_own_error_in_one_update(tmp_path):
    noise = {'turn_noise': 2e-4, 'heading_noise': 6e-4, 'distance_noise': 1e-3, 'spin_noise': 3e-4}
    mine = parameters('amcl', update_min_d=0.5, update_min_a=0.1)
    found = alphas(merge(tmp_path, sensed(odometry(**noise)), 'nav2', 'humble', mine))
    assert found == pytest.approx({1: 0.05, 2: 0.03, 3: 0.05, 4: 0.075}, abs=0.0011)
    found = alphas(export(tmp_path, sensed(odometry(1.05, 0.85, 0.04)), 'nav2'))
    assert found == pytest.approx({1: 0.57, 2: 0.043, 3: 0.066, 4: 0.02}, rel=0.03)


def test_an_alpha_is_not_lowered_on_weak_evidence(tmp_path, capsys):
    section = odometry(turn=undetermined(1.0), spin_noise=None)
    assert alphas(export(tmp_path, sensed(section), 'nav2')).keys() == {2, 3}
    leaning = sensed(odometry(turn=0.85, leans_on_wheels=True))
    assert alphas(export(tmp_path, leaning, 'nav2')).keys() == {1}
    assert 'depends on the odometry' in capsys.readouterr().err


def test_amcl_is_found_beside_a_smoother_that_a_wildcard_describes(tmp_path):
    shared = parameters('/**', smoothing_frequency=20.0)
    own = parameters('amcl', alpha1=0.2, alpha2='$(var a)')
    client = parameters('amcl_map_client', use_sim_time=True)
    calibration = sensed(odometry(), **LIMITED.axes)
    out = merge(tmp_path, calibration, 'nav2', 'humble', shared + own + client)
    head, tail = out.read_text().split('amcl:')
    assert ('max_velocity' in head, 'alpha' in head, 'max_velocity' in tail) == (True, False, False)
    assert tail.endswith(client)
    assert alphas(out) == {1: 0.02, 2: '$(var a)', 3: 0.02, 4: 0.02}
