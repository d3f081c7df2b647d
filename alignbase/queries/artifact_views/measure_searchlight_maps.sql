-- Each layer's score in the sphere around each voxel, or the patch around each vertex, under every measure.
SELECT
    study, model, input, condition, target, measure, nullif(participant, '') AS participant, nullif(controls, '') AS controls,
    layer, if(structure IS NULL, voxel, NULL) AS voxel, x, y, z, rho AS score, p, p_participants, hemisphere, vertex, structure
FROM stored
