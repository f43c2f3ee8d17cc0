# shellcheck shell=bash
# The inputs of the sample's jobs, and what must hold of their results. Its user defines `converter`.

export LC_ALL=C.UTF-8
video='-a clip%d é.mp4'

size() { od --endian=big -An -tu4 -j16 -N8 "$1" | xargs | tr ' ' x; }
# Prints which of red, green and blue are bright in an image's average.
colour() {
    ffmpeg -v error -i - -vf scale=1:1:flags=area -f rawvideo -pix_fmt rgb24 - <"$1" | od -An -tu1 |
        awk '{ print ($1>128) ($2>128) ($3>128) }'
}
darkest() { ffmpeg -v error -i "$1" -f rawvideo -pix_fmt gray - | od -An -v -tu1 -w1 | sort -n | sed -n 1p; }

make_inputs() {
    scenes=()
    for scene in red lime blue; do scenes+=(-f lavfi -i "color=$scene:s=640x480:d=1,noise=alls=20:allf=t"); done
    ffmpeg -v error "${scenes[@]}" -filter_complex concat=n=3 -preset ultrafast "file:$video"
    ffmpeg -v error -f lavfi -i color=blue:s=1024x512 -frames:v 1 photo.png
    mkdir -p letter/{_rels,word}
    schemas=http://schemas.openxmlformats.org
    cat >'letter/[Content_Types].xml' <<END
<Types xmlns="$schemas/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/>
</Types>
END
    cat >letter/_rels/.rels <<END
<Relationships xmlns="$schemas/package/2006/relationships">
<Relationship Id="a" Type="$schemas/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>
</Relationships>
END
    cat >letter/word/document.xml <<END
<w:document xmlns:w="$schemas/wordprocessingml/2006/main">
<w:body><w:p><w:r><w:rPr><w:sz w:val="96"/></w:rPr><w:t>Dear reader</w:t></w:r></w:p></w:body>
</w:document>
END
    (cd letter && python3 -m zipfile -c ../letter.docx ./*)
    head -c 20000 "./$video" >cut.mp4
}

jobs_hold() {
    rm -rf out
    check "a frame comes from a video, and a cut one fails alone" exits 1 converter frame out cut.mp4 "$video"
    check "with ffprobe's reason" logged '^cut.mp4: ffprobe: .*Invalid data'
    check "it is the middle one" test "$(size "out/$video.png") $(colour "out/$video.png")" == '640x480 010'
    check "a PDF comes from a .docx" exits 0 converter pdf out letter.docx
    check "with progress" logged '^letter.docx: 70%$'
    check "and has its words" says '^Dear reader' pdftotext out/letter.docx.pdf -
    check "thumbnails come from an image and, by a module, from that PDF" exits 0 converter thumbnail out photo.png out/letter.docx.pdf
    check "with progress" logged '^photo.png: [0-9]+%$'
    check "the image's keeps its shape and colour" test "$(size out/photo.png.png) $(colour out/photo.png.png)" == '256x128 001'
    check "the PDF's shows its words" test "$(darkest out/letter.docx.pdf.png)" -lt 128
    check "nothing unfinished is left" test "$(find out -type f | wc -l)" == 4
}
