// One program draws three shapes.
// `direction` is a surface's normal, or a ribbon's tangent, whose sign selects the side.
const SURFACE = 0;
const RIBBON = 1;
const SPHERE = 2;
const DEPTH_RANGE = 1.25; // the scene lies in the unit ball

const SHADER_HEADER = `#version 300 es
precision highp float;
precision highp int;
uniform int shape;
uniform float radius; // of a ribbon or sphere, in pixels
uniform float pixelSize; // in scene units
`;

const VERTEX_SHADER = `${SHADER_HEADER}
uniform mat3 rotation;
uniform vec2 translation, viewportSize;
uniform float depthOffset;
layout(location = 0) in vec3 point;
layout(location = 1) in vec3 direction;
layout(location = 2) in float vertexValue;
out vec3 normal;
out float value, depth;

void main() {
  vec3 rotated = rotation * point;
  normal = rotation * direction;
  vec2 position = rotated.xy / pixelSize + translation;
  if (shape == ${RIBBON}) {
    position += radius * vec2(-normal.y, normal.x) / max(length(normal.xy), 1e-12);
  }
  value = vertexValue;
  depth = rotated.z + depthOffset * pixelSize;
  gl_PointSize = 2.0 * radius;
  gl_Position = vec4(2.0 * position / viewportSize, -depth / ${DEPTH_RANGE}, 1.0);
}`;

const FRAGMENT_SHADER = `${SHADER_HEADER}
uniform vec3 colourStops[9];
uniform vec4 solidColour; // replaces the colour map where it is opaque
uniform bool isLit, hasOutline, isPicking;
in vec3 normal;
in float value, depth;
out vec4 fragmentColour;

vec3 mapColour(float value) {
  float position = clamp(value, 0.0, 1.0) * 8.0;
  int index = min(int(position), 7);
  return mix(colourStops[index], colourStops[index + 1], position - float(index));
}

void main() {
  vec3 colour = mix(mapColour(value), solidColour.rgb, solidColour.a);
  float z = depth;
  if (shape == ${SPHERE}) {
    float distance = 2.0 * length(gl_PointCoord - 0.5);
    if (distance > 1.0) discard;
    z += radius * pixelSize * sqrt(1.0 - distance * distance);
    if (hasOutline) colour = mix(colour, vec3(1.0), smoothstep(0.52, 0.62, distance));
    colour = mix(colour, vec3(0.12, 0.16, 0.2), smoothstep(0.78, 0.88, distance));
  } else if (shape == ${SURFACE} && isLit) {
    float diffuse = abs(dot(normal, vec3(-0.35, 0.5, 0.79))) / max(length(normal), 1e-20);
    colour *= 0.58 + 0.42 * pow(diffuse, 0.8);
  }
  gl_FragDepth = 0.5 - 0.5 * z / ${DEPTH_RANGE};
  float scaledDepth = 255.0 * gl_FragDepth;
  vec3 encodedDepth = vec3(floor(scaledDepth) / 255.0, fract(scaledDepth), 0.0);
  fragmentColour = vec4(isPicking ? encodedDepth : colour, 1.0);
}`;
