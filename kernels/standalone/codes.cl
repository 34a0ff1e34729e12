/* Codes of a width that is only known at the launch. */

static ulong read_code(global const uchar *codes, ulong width, ulong row) {
  if (width == 1)
    return codes[row];
  if (width == 2)
    return ((global const ushort *)codes)[row];
  return width == 4 ? ((global const uint *)codes)[row] : ((global const ulong *)codes)[row];
}

static void write_code(global uchar *codes, ulong width, ulong row, ulong code) {
  if (width == 1)
    codes[row] = (uchar)code;
  else if (width == 2)
    ((global ushort *)codes)[row] = (ushort)code;
  else if (width == 4)
    ((global uint *)codes)[row] = (uint)code;
  else
    ((global ulong *)codes)[row] = code;
}
