"""Sphinx settings. Build with ``sphinx-build -W doc doc/_build``."""

from sknmfsep import __version__

project, release, copyright = "sknmfsep", __version__, "2027, the sknmfsep developers"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "TransformerMixin,BaseEstimator,_SetOutputMixin,_MetadataRequester,dict",
    "exclude-members": "set_fit_request,set_inverse_transform_request,set_score_request,"
    "analyse_block,filter_block,clip_levels,block_levels,cache_key,spectra,from_spectra,"
    "filter_channels,mask_blocks",
}
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "sknmfsep"
html_static_path = ["_static"]
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 6}
html_sidebars = {
    page: []
    for page in (
        "quickstart",
        "mathematics",
        "benchmarks",
        "papers",
        "architecture",
        "changelog",
        "model_*",
    )
}

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
}
