/* scenes NAME [die]: creates the pipeline NAME from NAME.<stage>.spv.
 * With `die` the process aborts within the driver, as if that had a bug which is gone when the pipeline is replayed.
 * Pointers that Vulkan says are ignored point nowhere. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define NEW(Type, TAG, ...) (&(Vk##Type){.sType = VK_STRUCTURE_TYPE_##TAG, __VA_ARGS__})
#define FEATURES(Type, TAG, ...) NEW(PhysicalDevice##Type, PHYSICAL_DEVICE_##TAG, __VA_ARGS__)
#define STATE(Type, TAG, ...) NEW(Pipeline##Type##StateCreateInfo, PIPELINE_##TAG##_STATE_CREATE_INFO, __VA_ARGS__)
#define CALL(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define NOWHERE ((void *)16)

static const char *scene;
static VkDevice device;
static int dies, is_armed;

static int is(const char *name) { return strcmp(scene, name) == 0; }

static void check(VkResult result) {
    if (result != VK_SUCCESS) {
        fprintf(stderr, "%s: VkResult %d\n", scene, result);
        exit(9);
    }
}

static void *allocate(void *user, size_t size, size_t alignment, VkSystemAllocationScope scope) {
    if (is_armed)
        abort();
    return aligned_alloc(64, (size + 63) / 64 * 64);
}
static void *reallocate(void *user, void *old, size_t size, size_t alignment, VkSystemAllocationScope scope) { return realloc(old, size); }
static void release(void *user, void *memory) { free(memory); }
static const VkAllocationCallbacks callbacks = {NULL, allocate, reallocate, release};

static void *chained(void *link, void *rest) {
    ((VkBaseOutStructure *)link)->pNext = rest;
    return link;
}

static void open_device(void) {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkApplicationInfo *about = NEW(ApplicationInfo, APPLICATION_INFO, .pApplicationName = "scenes", .applicationVersion = 7,
                                   .pEngineName = "engine", .engineVersion = 9, .apiVersion = VK_API_VERSION_1_4);
    check(vkCreateInstance(NEW(InstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = about), NULL, &instance));
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);

    struct {
        const char *scene, *extensions[3];
        void *features;
    } needs[] = {
        {"heap", {"VK_EXT_descriptor_heap", "VK_KHR_maintenance5"}, FEATURES(DescriptorHeapFeaturesEXT, DESCRIPTOR_HEAP_FEATURES_EXT, .descriptorHeap = 1)},
        {"atomics", {"VK_EXT_shader_atomic_float"},
         FEATURES(ShaderAtomicFloatFeaturesEXT, SHADER_ATOMIC_FLOAT_FEATURES_EXT, .shaderBufferFloat32Atomics = 1, .shaderBufferFloat32AtomicAdd = 1)},
        {"robust", {"VK_KHR_robustness2"}, FEATURES(Robustness2FeaturesKHR, ROBUSTNESS_2_FEATURES_KHR, .robustBufferAccess2 = 1)},
        {"rotate", {0}, FEATURES(Vulkan14Features, VULKAN_1_4_FEATURES, .shaderSubgroupRotate = 1)},
        {"mutable", {"VK_EXT_mutable_descriptor_type"},
         FEATURES(MutableDescriptorTypeFeaturesEXT, MUTABLE_DESCRIPTOR_TYPE_FEATURES_EXT, .mutableDescriptorType = 1)},
        {"embedded", {"VK_EXT_descriptor_buffer"}, FEATURES(DescriptorBufferFeaturesEXT, DESCRIPTOR_BUFFER_FEATURES_EXT, .descriptorBuffer = 1)},
        {"ycbcr", {0}, FEATURES(Vulkan11Features, VULKAN_1_1_FEATURES, .samplerYcbcrConversion = 1)},
        {"libraries", {"VK_EXT_graphics_pipeline_library", "VK_KHR_pipeline_library"},
         FEATURES(GraphicsPipelineLibraryFeaturesEXT, GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT, .graphicsPipelineLibrary = 1)},
        {"rays", {"VK_KHR_ray_tracing_pipeline", "VK_KHR_acceleration_structure", "VK_KHR_deferred_host_operations"},
         FEATURES(RayTracingPipelineFeaturesKHR, RAY_TRACING_PIPELINE_FEATURES_KHR, .rayTracingPipeline = 1)},
        {"object", {"VK_EXT_shader_object"}, FEATURES(ShaderObjectFeaturesEXT, SHADER_OBJECT_FEATURES_EXT, .shaderObject = 1)},
    };
    const char *extensions[4];
    uint32_t count = 0;
    void *next = FEATURES(Vulkan13Features, VULKAN_1_3_FEATURES, .maintenance4 = 1, .dynamicRendering = 1);
    for (size_t at = 0; at < sizeof needs / sizeof *needs; at++) {
        if (!is(needs[at].scene))
            continue;
        next = chained(needs[at].features, next);
        for (; count < 3 && needs[at].extensions[count]; count++)
            extensions[count] = needs[at].extensions[count];
    }
    VkDeviceQueueCreateInfo *queue = NEW(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    VkPhysicalDeviceFeatures core = {.geometryShader = 1, .robustBufferAccess = is("robust") || is("checked")};
    check(vkCreateDevice(physical,
                         NEW(DeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = next, .queueCreateInfoCount = 1, .pQueueCreateInfos = queue,
                             .enabledExtensionCount = count, .ppEnabledExtensionNames = extensions, .pEnabledFeatures = &core),
                         &callbacks, &device));
}

static size_t read_code(const char *suffix, uint32_t **words) {
    char name[64];
    snprintf(name, sizeof name, "%s.%s.spv", scene, suffix);
    FILE *file = fopen(name, "rb");
    *words = malloc(1 << 16);
    return file ? fread(*words, 1, 1 << 16, file) : 0;
}

static VkPipelineShaderStageCreateInfo stage(VkShaderStageFlagBits bit, const char *suffix) {
    uint32_t *words;
    size_t size = read_code(suffix, &words);
    VkShaderModule module = VK_NULL_HANDLE;
    if (size)
        check(vkCreateShaderModule(device, NEW(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = words), NULL, &module));
    return *NEW(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = bit, .module = module, .pName = "main");
}

static VkDescriptorSetLayout set_of(VkDescriptorType type, const VkSampler *sampler, VkFlags flags, const void *next) {
    VkFlags stages = type == VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT ? VK_SHADER_STAGE_FRAGMENT_BIT : VK_SHADER_STAGE_ALL;
    VkDescriptorSetLayoutBinding binding = {0, type, 1, stages, sampler};
    VkDescriptorSetLayout set;
    check(vkCreateDescriptorSetLayout(
        device, NEW(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pNext = next, .flags = flags, .bindingCount = 1, .pBindings = &binding),
        NULL, &set));
    return set;
}

static VkPipelineLayout layout_of(VkFlags flags, uint32_t count, const VkDescriptorSetLayout *sets) {
    VkPipelineLayout layout;
    check(vkCreatePipelineLayout(
        device, NEW(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .flags = flags, .setLayoutCount = count, .pSetLayouts = sets), NULL, &layout));
    return layout;
}

static void compute(void) {
    VkComputePipelineCreateInfo info = *NEW(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .stage = stage(VK_SHADER_STAGE_COMPUTE_BIT, "comp"));
    VkSamplerCreateInfo sampling = *NEW(SamplerCreateInfo, SAMPLER_CREATE_INFO, .addressModeU = 2, .addressModeV = 2, .addressModeW = 2, .maxLod = 0.25f);
    VkSamplerYcbcrConversionInfo conversion = *NEW(SamplerYcbcrConversionInfo, SAMPLER_YCBCR_CONVERSION_INFO);
    if (is("ycbcr")) {
        check(vkCreateSamplerYcbcrConversion(device,
                                             NEW(SamplerYcbcrConversionCreateInfo, SAMPLER_YCBCR_CONVERSION_CREATE_INFO,
                                                 .format = VK_FORMAT_G8_B8_R8_3PLANE_444_UNORM, .ycbcrModel = VK_SAMPLER_YCBCR_MODEL_CONVERSION_YCBCR_709),
                                             NULL, &conversion.conversion));
        sampling.pNext = &conversion;
    }
    VkSampler sampler;
    check(vkCreateSampler(device, &sampling, NULL, &sampler));

    VkFlags in_buffer = is("embedded") ? VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT : 0;
    VkFlags is_embedded = is("embedded") ? VK_DESCRIPTOR_SET_LAYOUT_CREATE_EMBEDDED_IMMUTABLE_SAMPLERS_BIT_EXT : 0;
    VkMutableDescriptorTypeListEXT types = {2, (VkDescriptorType[]){VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER}};
    void *mutable = NEW(MutableDescriptorTypeCreateInfoEXT, MUTABLE_DESCRIPTOR_TYPE_CREATE_INFO_EXT, .mutableDescriptorTypeListCount = 1,
                        .pMutableDescriptorTypeLists = &types);
    VkDescriptorSetLayout sets[] = {
        is("mutable") ? set_of(VK_DESCRIPTOR_TYPE_MUTABLE_EXT, NULL, 0, mutable) : set_of(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, NULL, in_buffer, NULL),
        is("ycbcr") ? set_of(VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, &sampler, 0, NULL) : set_of(VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, NULL, in_buffer, NULL),
        set_of(VK_DESCRIPTOR_TYPE_SAMPLER, is("ycbcr") ? NULL : &sampler, in_buffer | is_embedded, NULL),
    };
    info.layout = layout_of(0, 3, sets);
    info.flags = is("embedded") ? VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT : 0;

    VkDescriptorSetAndBindingMappingEXT mappings[3];
    for (uint32_t set = 0; set < 3; set++)
        mappings[set] = *NEW(DescriptorSetAndBindingMappingEXT, DESCRIPTOR_SET_AND_BINDING_MAPPING_EXT, .descriptorSet = set, .bindingCount = 1,
                             .resourceMask = VK_SPIRV_RESOURCE_TYPE_ALL_EXT, .sourceData.constantOffset.heapOffset = 1024 * set);
    mappings[0].source = VK_DESCRIPTOR_MAPPING_SOURCE_PUSH_ADDRESS_EXT;
    mappings[0].sourceData.pushAddressOffset = 16;
    mappings[2].sourceData.constantOffset.pEmbeddedSampler = &sampling;
    void *mapped = NEW(ShaderDescriptorSetAndBindingMappingInfoEXT, SHADER_DESCRIPTOR_SET_AND_BINDING_MAPPING_INFO_EXT, .mappingCount = 3, .pMappings = mappings);
    void *wide_flags = NEW(PipelineCreateFlags2CreateInfo, PIPELINE_CREATE_FLAGS_2_CREATE_INFO, .flags = VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT);
    if (is("heap"))
        info.layout = VK_NULL_HANDLE, info.stage.pNext = mapped, info.pNext = wide_flags;

    uint32_t *words;
    VkShaderCreateInfoEXT *object = NEW(ShaderCreateInfoEXT, SHADER_CREATE_INFO_EXT, .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                                        .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT, .codeSize = read_code("comp", &words), .setLayoutCount = 3, .pSetLayouts = sets);
    object->pCode = words;
    is_armed = dies;
    if (is("object"))
        check(CALL(vkCreateShadersEXT)(device, 1, object, &callbacks, &(VkShaderEXT){0}));
    else
        check(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, &callbacks, &(VkPipeline){0}));
}

static VkPipeline create(const VkGraphicsPipelineCreateInfo *info) {
    VkPipeline pipeline;
    check(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, info, &callbacks, &pipeline));
    return pipeline;
}

/* The second subpass reads what the first wrote. */
static VkRenderPass two_subpasses(void) {
    VkAttachmentDescription2 color = *NEW(AttachmentDescription2, ATTACHMENT_DESCRIPTION_2, .format = VK_FORMAT_R16G16B16A16_SFLOAT, .samples = 1,
                                          .initialLayout = VK_IMAGE_LAYOUT_GENERAL, .finalLayout = VK_IMAGE_LAYOUT_GENERAL);
    VkAttachmentReference2 first = *NEW(AttachmentReference2, ATTACHMENT_REFERENCE_2, .layout = VK_IMAGE_LAYOUT_GENERAL, .aspectMask = 1), second = first;
    second.attachment = 1;
    VkSubpassDescription2 subpasses[] = {
        *NEW(SubpassDescription2, SUBPASS_DESCRIPTION_2, .colorAttachmentCount = 1, .pColorAttachments = &first),
        *NEW(SubpassDescription2, SUBPASS_DESCRIPTION_2, .inputAttachmentCount = 1, .pInputAttachments = &first, .colorAttachmentCount = 1, .pColorAttachments = &second),
    };
    VkRenderPass pass;
    check(vkCreateRenderPass2(device,
                              NEW(RenderPassCreateInfo2, RENDER_PASS_CREATE_INFO_2, .attachmentCount = 2,
                                  .pAttachments = (VkAttachmentDescription2[]){color, color}, .subpassCount = 2, .pSubpasses = subpasses),
                              NULL, &pass));
    return pass;
}

static void graphics(void) {
    VkPipelineShaderStageCreateInfo stages[] = {stage(VK_SHADER_STAGE_VERTEX_BIT, "vert"), stage(VK_SHADER_STAGE_FRAGMENT_BIT, "frag"),
                                                stage(VK_SHADER_STAGE_GEOMETRY_BIT, "geom")};
    VkDescriptorSetLayout set = set_of(VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT, NULL, 0, NULL);
    void *rendering = NEW(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO, .colorAttachmentCount = 1,
                          .pColorAttachmentFormats = &(VkFormat){VK_FORMAT_R32G32B32A32_SFLOAT});
    VkPipelineRasterizationStateCreateInfo *rasterization = STATE(Rasterization, RASTERIZATION, .lineWidth = 1, .cullMode = VK_CULL_MODE_BACK_BIT);
    VkGraphicsPipelineCreateInfo info = *NEW(
        GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO, .pNext = rendering, .stageCount = is("points") ? 3 : 2, .pStages = stages,
        .pVertexInputState = STATE(VertexInput, VERTEX_INPUT, .vertexBindingDescriptionCount = 1,
                                   .pVertexBindingDescriptions = &(VkVertexInputBindingDescription){0, 12}, .vertexAttributeDescriptionCount = 1,
                                   .pVertexAttributeDescriptions = &(VkVertexInputAttributeDescription){2, 0, VK_FORMAT_R8G8B8A8_UINT, 8}),
        .pInputAssemblyState = STATE(InputAssembly, INPUT_ASSEMBLY, .topology = is("points") ? VK_PRIMITIVE_TOPOLOGY_POINT_LIST : VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP),
        .pTessellationState = NOWHERE,
        .pViewportState = STATE(Viewport, VIEWPORT, .viewportCount = 1, .pViewports = NOWHERE, .scissorCount = 1, .pScissors = &(VkRect2D){{1, 2}, {3, 4}}),
        .pRasterizationState = rasterization, .pMultisampleState = STATE(Multisample, MULTISAMPLE, .rasterizationSamples = 1, .pSampleMask = &(VkSampleMask){1}),
        .pDepthStencilState = NOWHERE,
        .pColorBlendState = STATE(ColorBlend, COLOR_BLEND, .attachmentCount = 1, .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 3}),
        .pDynamicState = STATE(Dynamic, DYNAMIC, .dynamicStateCount = 1, .pDynamicStates = &(VkDynamicState){VK_DYNAMIC_STATE_VIEWPORT}),
        .layout = layout_of(is("libraries") ? VK_PIPELINE_LAYOUT_CREATE_INDEPENDENT_SETS_BIT_EXT : 0, 1, &set));
    if (is("subpass"))
        info.pNext = NULL, info.renderPass = two_subpasses(), info.subpass = 1;
    if (is("discard")) {
        rasterization->rasterizerDiscardEnable = 1;
        info.stageCount = 1, info.pViewportState = NOWHERE, info.pMultisampleState = NOWHERE, info.pColorBlendState = NOWHERE;
    }
    if (!is("libraries")) {
        is_armed = dies;
        create(&info);
        return;
    }
    VkPipeline libraries[4];
    VkPipelineDepthStencilStateCreateInfo *depth = STATE(DepthStencil, DEPTH_STENCIL);
    for (int at = 0; at < 4; at++) {
        VkGraphicsPipelineCreateInfo part = info;
        part.pNext = NEW(GraphicsPipelineLibraryCreateInfoEXT, GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT, .pNext = rendering, .flags = 1 << at);
        part.flags = VK_PIPELINE_CREATE_LIBRARY_BIT_KHR | VK_PIPELINE_CREATE_RETAIN_LINK_TIME_OPTIMIZATION_INFO_BIT_EXT;
        part.stageCount = at == 1 || at == 2, part.pStages = part.stageCount ? &stages[at - 1] : NULL;
        part.pDepthStencilState = at == 2 ? depth : NULL;
        libraries[at] = create(&part);
    }
    is_armed = dies;
    create(NEW(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO, .flags = VK_PIPELINE_CREATE_LINK_TIME_OPTIMIZATION_BIT_EXT, .layout = info.layout,
               .pNext = NEW(PipelineLibraryCreateInfoKHR, PIPELINE_LIBRARY_CREATE_INFO_KHR, .libraryCount = 4, .pLibraries = libraries)));
}

static void rays(void) {
    VkPipelineShaderStageCreateInfo raygen = stage(VK_SHADER_STAGE_RAYGEN_BIT_KHR, "rgen");
    VkRayTracingPipelineCreateInfoKHR *info =
        NEW(RayTracingPipelineCreateInfoKHR, RAY_TRACING_PIPELINE_CREATE_INFO_KHR, .stageCount = 1, .pStages = &raygen, .groupCount = 1,
            .pGroups = NEW(RayTracingShaderGroupCreateInfoKHR, RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR, .closestHitShader = VK_SHADER_UNUSED_KHR,
                           .anyHitShader = VK_SHADER_UNUSED_KHR, .intersectionShader = VK_SHADER_UNUSED_KHR),
            .maxPipelineRayRecursionDepth = 1, .layout = layout_of(0, 0, NULL));
    is_armed = dies;
    check(CALL(vkCreateRayTracingPipelinesKHR)(device, VK_NULL_HANDLE, VK_NULL_HANDLE, 1, info, &callbacks, &(VkPipeline){0}));
}

int main(int count, char **arguments) {
    uint32_t *words;
    scene = arguments[1], dies = count > 2;
    open_device();
    if (read_code("comp", &words))
        compute();
    else if (read_code("vert", &words))
        graphics();
    else
        rays();
    return 0;
}
