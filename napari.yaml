name: napari-eigenseg
display_name: Eigenseg
categories: [Segmentation, Image Processing]
contributions:
  commands:
    - id: napari-eigenseg.segment
      title: Segment
      python_name: napari_eigenseg.plugin.widgets.segment_widget:SegmentWidget
    - id: napari-eigenseg.spectrum
      title: Spectrum
      python_name: napari_eigenseg.plugin.widgets.spectrum_dock:SpectrumDock
    - id: napari-eigenseg.table
      title: Table
      python_name: napari_eigenseg.plugin.widgets.table_dock:TableDock
    - id: napari-eigenseg.read
      title: Open an instrument's file, an OME-Zarr or calibrated labels
      python_name: napari_eigenseg.plugin.hooks.reader:get_reader
    - id: napari-eigenseg.write_labels
      title: Save calibrated labels
      python_name: napari_eigenseg.plugin.hooks.writer:write_layer
    - id: napari-eigenseg.immunohistochemistry
      title: Open the immunohistochemistry sample
      python_name: napari_eigenseg.plugin.hooks.samples:immunohistochemistry
    - id: napari-eigenseg.cell
      title: Open the cell sample
      python_name: napari_eigenseg.plugin.hooks.samples:cell
    - id: napari-eigenseg.nuclei
      title: Open the nuclei phantom
      python_name: napari_eigenseg.plugin.hooks.samples:nuclei
    - id: napari-eigenseg.grains
      title: Open the grains phantom
      python_name: napari_eigenseg.plugin.hooks.samples:grains
    - id: napari-eigenseg.spheres
      title: Open the spheres phantom
      python_name: napari_eigenseg.plugin.hooks.samples:spheres
    - id: napari-eigenseg.shaded
      title: Open the shaded phantom
      python_name: napari_eigenseg.plugin.hooks.samples:shaded
    - id: napari-eigenseg.dim
      title: Open the dim phantom
      python_name: napari_eigenseg.plugin.hooks.samples:dim
    - id: napari-eigenseg.vessels
      title: Open the vessels phantom
      python_name: napari_eigenseg.plugin.hooks.samples:vessels
    - id: napari-eigenseg.wound
      title: Open the wound phantom
      python_name: napari_eigenseg.plugin.hooks.samples:wound
    - id: napari-eigenseg.fibres
      title: Open the fibres phantom
      python_name: napari_eigenseg.plugin.hooks.samples:fibres
  widgets:
    - command: napari-eigenseg.segment
      display_name: Segment
    - command: napari-eigenseg.spectrum
      display_name: Spectrum
    - command: napari-eigenseg.table
      display_name: Table
  readers:
    - command: napari-eigenseg.read
      filename_patterns:
        ["*.labels.ome.tif", "*.objects.ome.tif", "*.zarr", "*.czi", "*.nd2", "*.lif", "*.lof",
         "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.svs", "*.ndpi", "*.qptiff", "*.scn",
         "*.lsm", "*.companion.ome", "*.eigenseg"]
      accepts_directories: true
  writers:
    - command: napari-eigenseg.write_labels
      display_name: Calibrated labels
      layer_types: [labels]
      filename_extensions: [.labels.ome.tif, .labels.ome.zarr, .ome.tif, .ome.tiff, .ome.zarr]
  menus:
    napari/layers/segment:
      - command: napari-eigenseg.segment
  sample_data:
    - key: immunohistochemistry
      display_name: Stained colon glands (RGB)
      command: napari-eigenseg.immunohistochemistry
    - key: cell
      display_name: Cell in saline (phase image)
      command: napari-eigenseg.cell
    - key: nuclei
      display_name: "Phantom: touching nuclei"
      command: napari-eigenseg.nuclei
    - key: grains
      display_name: "Phantom: four kinds of grain (RGB)"
      command: napari-eigenseg.grains
    - key: spheres
      display_name: "Phantom: spheres (3D, two channels)"
      command: napari-eigenseg.spheres
    - key: shaded
      display_name: "Phantom: cells in uneven light"
      command: napari-eigenseg.shaded
    - key: dim
      display_name: "Phantom: dim and bright nuclei"
      command: napari-eigenseg.dim
    - key: vessels
      display_name: "Phantom: thin vessels"
      command: napari-eigenseg.vessels
    - key: wound
      display_name: "Phantom: a wound in a sheet of cells"
      command: napari-eigenseg.wound
    - key: fibres
      display_name: "Phantom: two textures"
      command: napari-eigenseg.fibres
