-- Each target with the atlas whose regions it is corrected over, if any.
-- internal
-- column n_regions: The regions of that atlas that are targets; 1 for any other target
SELECT
    run_id, condition, target, atlas,
    if(atlas IS NULL, 1, count(*) OVER (PARTITION BY run_id, condition, atlas)) AS n_regions
FROM targets
