"""All of classification that needs torch: training by steps, teachers, backbones, the pipeline and the export."""
