site_name: fpdetect
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
hooks:
  - docs/mkdocs_hooks.py
watch: [README.md, fpdetect]
validation:
  anchors: warn
  omitted_files: ignore
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
