-- Each layer's Spearman correlation in the sphere around each voxel, or the patch around each vertex.
SELECT
    study, model, input, condition, target, nullif(participant, '') AS participant, nullif(controls, '') AS controls,
    layer, if(structure IS NULL, voxel, NULL) AS voxel, x, y, z, rho, p, p_participants, hemisphere, vertex, structure
FROM stored
WHERE measure = 'spearman'
