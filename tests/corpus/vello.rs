//! The compute shaders of Vello, a production renderer, from the crate `vello_shaders`.

macro_rules! by_name {
    ($($name:ident)*) => { vec![$((stringify!($name), vello_shaders::SHADERS.$name.wgsl.code.into_owned())),*] };
}

/// Each shader's name and WGSL.
pub fn shaders() -> Vec<(&'static str, String)> {
    by_name!(
        backdrop backdrop_dyn bbox_clear binning clip_leaf clip_reduce coarse draw_leaf draw_reduce
        fine_area fine_msaa16 fine_msaa8 flatten path_count path_count_setup path_tiling
        path_tiling_setup pathtag_reduce pathtag_reduce2 pathtag_scan1 pathtag_scan_large
        pathtag_scan_small tile_alloc
    )
}
