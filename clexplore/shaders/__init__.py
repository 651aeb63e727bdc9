"""GLSL compute shaders, compiled by glslang and run through wgpu on Vulkan or Metal."""
