"""Writes a PDF to standard output, with a page for each argument."""

import sys

texts = sys.argv[1:]
kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(texts)))
objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    f"<< /Type /Pages /Kids [{kids}] /Count {len(texts)} /MediaBox [0 0 600 200] >>",
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
]
for index, text in enumerate(texts):
    content = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects += [
        f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F1 3 0 R >> >> /Contents {5 + 2 * index} 0 R >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
parts, table, size = ["%PDF-1.4\n"], ["0000000000 65535 f \n"], 9
for number, body in enumerate(objects, 1):
    table.append(f"{size:010} 00000 n \n")
    parts.append(f"{number} 0 obj\n{body}\nendobj\n")
    size += len(parts[-1])
trailer = f"trailer\n<< /Size {len(table)} /Root 1 0 R >>\nstartxref\n{size}\n%%EOF"
print("".join([*parts, f"xref\n0 {len(table)}\n", *table, trailer]))
