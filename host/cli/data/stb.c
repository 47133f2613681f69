/* The implementations of stb's image decoder and resizer. */
#include <stdlib.h>

/* Zeroed, since a damaged JPEG can use a table or a block of pixels that it never fills. */
#define STBI_MALLOC(size) calloc(1, size)
#define STBI_REALLOC realloc
#define STBI_FREE free
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STB_IMAGE_IMPLEMENTATION
#include <stb_image.h>

#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb_image_resize.h>
